package scenario

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/adapters/enet"
	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

const (
	worldStream deltamw.StreamID = 1
	joinStream  deltamw.StreamID = 2
)

// meter counts the bytes that pass through a channel, by lane.
type meter struct {
	transport.Channel
	sent, received [2]atomic.Int64
}

func (m *meter) Send(lane transport.Lane, msg []byte) error {
	err := m.Channel.Send(lane, msg)
	if err == nil {
		m.sent[lane].Add(int64(len(msg)))
	}
	return err
}

func (m *meter) Receive(ctx context.Context, dst []byte) ([]byte, transport.Lane, error) {
	msg, lane, err := m.Channel.Receive(ctx, dst)
	m.received[lane].Add(int64(len(msg) - len(dst)))
	return msg, lane, err
}

// play publishes a state each frame, and receives until the last one is there.
// It returns the messages of other streams.
func play(t *testing.T, server, client *deltamw.Conn, ticks, size int) (others []deltamw.Message) {
	var publisher sync.WaitGroup
	defer publisher.Wait()
	publisher.Go(func() {
		for tick := 1; tick <= ticks; tick++ {
			if err := server.Publish(worldStream, uint32(tick), noise(tick, size)); err != nil {
				t.Error(err)
			}
			time.Sleep(frame)
		}
	})
	for newest := 0; newest < ticks; {
		got, err := client.Receive(patient(t))
		check(t, err)
		if got.Stream != worldStream {
			others = append(others, got)
			continue
		}
		if int(got.Tick) <= newest || !bytes.Equal(got.Bytes, noise(int(got.Tick), size)) {
			t.Fatalf("after state %d, state %d is stale or partial", newest, got.Tick)
		}
		newest = int(got.Tick)
	}
	return others
}

func TestStatesAboveTheMTUStayUnreliableAndAJoinCompletes(t *testing.T) {
	t.Parallel()
	const ticks, size, joinSize = 100, 4096, 60_000
	e := links["enet"](t)
	adapter, sender := e.server.(*enet.Conn), &meter{Channel: e.server}
	e.server = sender
	server, client := e.join(t, deltamw.Limits{}, netsim.Config{Seed: 21, Loss: 0.05, Delay: 20 * time.Millisecond})

	check(t, server.Send(joinStream, noise(0, joinSize)))
	others := play(t, server, client, ticks, size)
	if len(others) == 0 {
		others = append(others, testkit.Must(client.Receive(patient(t))))
	}
	if len(others) != 1 || !bytes.Equal(others[0].Bytes, noise(0, joinSize)) {
		t.Error("the join did not arrive once and whole")
	}
	// ENet repeats only the reliable lane, which has no room for a state beside the join.
	reliable := sender.sent[transport.Reliable].Load()
	unreliable := sender.sent[transport.Unreliable].Load()
	if reliable > joinSize+size/2 || unreliable < size || adapter.Stats().Promoted > 0 {
		t.Errorf("%d bytes went reliably and %d unreliably; %+v", reliable, unreliable, adapter.Stats())
	}
}

// framePolled looks at its channel only once in a frame of 16 to 33 ms.
type framePolled struct {
	transport.Channel
	random *rand.Rand
}

func (f framePolled) Receive(ctx context.Context, dst []byte) ([]byte, transport.Lane, error) {
	for {
		poll, cancel := context.WithCancel(ctx)
		cancel()
		// ENet's Receive hands over what is waiting before it looks at its context.
		if msg, lane, err := f.Channel.Receive(poll, dst); !errors.Is(err, context.Canceled) || ctx.Err() != nil {
			return msg, lane, err
		}
		time.Sleep(frame + time.Duration(f.random.Int64N(int64(17*time.Millisecond))))
	}
}

func TestAReceiverThatPollsOnceAFrameLosesNoUpdate(t *testing.T) {
	t.Parallel()
	e := links["enet"](t)
	sender, receiver := &meter{Channel: e.server}, &meter{Channel: framePolled{e.client, rand.New(rand.NewPCG(22, 22))}}
	e.server = sender
	e.client = receiver
	server, client := e.join(t, deltamw.Limits{}, netsim.Config{})
	play(t, server, client, 100, 100)
	testkit.Eventually(t, "every unreliable byte has arrived", func() bool {
		sent := sender.sent[transport.Unreliable].Load()
		return sent > 0 && receiver.received[transport.Unreliable].Load() == sent
	})
}
