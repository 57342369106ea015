//go:build go1.25

package deltamw

import (
	"bytes"
	"context"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickdelta/tickdelta/internal/shortcut"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

// tapped is a channel with a shortcut, as the UDP adapters have. It notes what it sends.
type tapped struct {
	shortcut.Point
	transport.Channel
	taken, passed       atomic.Int64
	largest, longestGap int64
	sentAt              time.Time
	mu                  sync.Mutex
}

func tap(pipe *netsim.Pipe) *tapped {
	c := &tapped{Channel: pipe, sentAt: time.Now()}
	shortcut.Open(&c.Point, c)
	return c
}

func (c *tapped) Receive(ctx context.Context, dst []byte) ([]byte, transport.Lane, error) {
	for {
		packet, lane, err := c.Channel.Receive(ctx, dst)
		taken := err == nil && lane == transport.Unreliable && shortcut.Take(&c.Point, packet)
		if !taken {
			c.passed.Add(1)
			return packet, lane, err
		}
		c.taken.Add(1)
	}
}

func (c *tapped) Send(lane transport.Lane, packet []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.largest = max(c.largest, int64(len(packet)))
	c.longestGap = max(c.longestGap, int64(time.Since(c.sentAt)))
	c.sentAt = time.Now()
	return c.Channel.Send(lane, packet)
}

func newTappedPair(t *testing.T, network netsim.Config, config Config) (*connPair, *tapped) {
	c := &connPair{T: t}
	c.newPipes(datagramLane, network)
	channel := tap(c.serverPipe)
	c.server = wrapPipe(t, channel, config)
	c.client = wrapPipe(t, tap(c.clientPipe), Config{})
	testkit.NoError(t, c.server.Handshake(t.Context()), c.client.Handshake(t.Context()))
	return c, channel
}

func TestAcksTakeTheShortcutAndWakeFlush(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, channel := newTappedPair(t, lateAcks, Config{})
		for n := range 300 {
			testkit.NoError(t, c.server.Publish(world, uint32(n), scene(n)))
			time.Sleep(frameTime)
		}
		began := time.Now()
		testkit.NoError(t, c.server.Flush(t.Context()))
		testkit.WantBetween(t, "time for Flush", time.Since(began), 0, 3*oneWay)
		c.wantNext(scene(299))
		testkit.WantBetween(t, "packets that woke the reader", channel.passed.Load(), 1, channel.taken.Load()/3)
		testkit.WantEqual(t, "retries", c.server.Stats().Retries, 0)
	})
}

func TestTheLastStateArrivesOverLossWithTheShortcut(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			c, _ := newTappedPair(t, netsim.Config{Seed: seed, Delay: oneWay, Loss: 0.3, Reorder: 0.1, Duplicate: 0.1}, Config{})
			for n := range 100 {
				testkit.NoError(t, c.server.Publish(world, uint32(n), scene(n)))
				time.Sleep(frameTime)
				if n%10 == 9 {
					testkit.NoError(t, c.server.Flush(t.Context()))
					c.wantNext(scene(n))
				}
			}
		})
	}
}

// The hook may call Close, which waits for the goroutine that has made the offer.
func TestTheShortcutLeavesEventsToThePump(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var drops, onTheShortcut atomic.Int64
		c, channel := newTappedPair(t, lateAcks, Config{OnEvent: func(event Event) {
			if event.Kind == EventDrop {
				drops.Add(1)
			}
			if bytes.Contains(debug.Stack(), []byte("takeAnswer")) {
				onTheShortcut.Add(1)
			}
		}})
		time.Sleep(500 * time.Millisecond)
		taken, told := channel.taken.Load(), drops.Load()
		const damagedKeepAlive = "\x12\x00junk"
		testkit.NoError(t, c.clientPipe.Send(transport.Unreliable, []byte(damagedKeepAlive)))
		time.Sleep(oneWay + time.Millisecond)
		testkit.WantEqual(t, "packets taken", channel.taken.Load(), taken+1)
		testkit.WantEqual(t, "drops", drops.Load(), told+1)
		testkit.WantEqual(t, "events on the shortcut", onTheShortcut.Load(), 0)
	})
}

func TestKeepAlivesOnTheGridStillComeInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, channel := newTappedPair(t, lateAcks, Config{})
		time.Sleep(time.Minute)
		testkit.NoError(t, c.server.Err(), c.client.Err())
		channel.mu.Lock()
		defer channel.mu.Unlock()
		testkit.WantBetween(t, "the longest silence", time.Duration(channel.longestGap), 1250*time.Millisecond, 1500*time.Millisecond)
		testkit.WantBetween(t, "packets in a minute", c.server.Stats().SentPackets, 40, 60)
	})
}

func TestConfigLanesCapsAConnsPackets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, channel := newTappedPair(t, lateAcks, Config{Lanes: transport.Limits{Reliable: 1000, Unreliable: 500}})
		for n := range uint64(2) {
			testkit.NoError(t, c.server.Publish(world, uint32(n), testkit.Noise(n, 6000)), c.server.Flush(t.Context()))
			c.wantNext(testkit.Noise(n, 6000))
			channel.mu.Lock()
			testkit.WantBetween(t, "the largest packet", channel.largest, 400, 500)
			channel.mu.Unlock()

			c.newPipes(datagramLane, lateAcks)
			channel = tap(c.serverPipe)
			testkit.NoError(t, c.server.Reattach(channel), c.client.Reattach(c.clientPipe))
		}
	})
}
