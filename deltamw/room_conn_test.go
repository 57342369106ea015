//go:build go1.25

package deltamw_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec/vcdiff"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

// boardAt is a state that only this tick gives, and that is mostly like the others.
func boardAt(tick uint32) []byte {
	state := make([]byte, 1000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(state)
	copy(state[tick%900:], fmt.Sprint("tick ", tick))
	return state
}

// spectator is both ends of a connection, of which the client checks what it gets.
type spectator struct {
	server, client *deltamw.Conn
	down, up       *netsim.Pipe
	tick           atomic.Uint32
	watching       sync.WaitGroup
}

func newSpectator(t *testing.T, lanes transport.Limits, network netsim.Config, server, client deltamw.Config) *spectator {
	var s spectator
	var errs [3]error
	s.down, s.up, errs[0] = netsim.NewPipe(lanes, network)
	s.server, errs[1] = deltamw.Wrap(s.down, server)
	s.client, errs[2] = deltamw.Wrap(s.up, client)
	if err := errors.Join(errs[:]...); err != nil {
		panic(err)
	}
	s.watching.Go(func() {
		for message, err := s.client.Receive(t.Context()); err == nil; message, err = s.client.Receive(t.Context()) {
			if !bytes.Equal(message.Bytes, boardAt(message.Tick)) {
				t.Errorf("wrong bytes for tick %d", message.Tick)
			}
			if message.Stream == roomStream {
				s.tick.Store(message.Tick)
			}
		}
	})
	return &s
}

func (s *spectator) close() {
	s.client.Close()
	s.server.Close()
	s.watching.Wait()
}

var datagramLanes = transport.Limits{Reliable: 1200, Unreliable: 1200}

func TestAVanishedClientDelaysNobodyInARoom(t *testing.T) {
	for name, lanes := range map[string]transport.Limits{"datagrams": datagramLanes, "one reliable lane": {Reliable: 1200}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { vanishFromRoom(t, lanes) })
		})
	}
}

func vanishFromRoom(t *testing.T, lanes transport.Limits) {
	const period, vanishAt = time.Second / 60, 30
	config := only(vcdiff.New())
	config.Limits.Silence = 3 * time.Second
	var room deltamw.Room
	var all []*spectator
	for range testenv.Crowd(100) {
		s := newSpectator(t, lanes, netsim.Config{Delay: 20 * time.Millisecond}, config, config)
		defer s.close()
		if all = append(all, s); room.Join(s.server) != nil {
			t.Fatal("Join failed")
		}
	}
	vanished, others := all[0], all[1:]
	var usual int64
	// The client gives up after Limits.Silence and ends the channel, which the server outlives by as long.
	for tick := uint32(1); tick < vanishAt+400; tick++ {
		if tick > vanishAt-8 && tick <= vanishAt {
			usual = max(usual, others[0].server.Stats().Memory)
		}
		if tick == vanishAt {
			if errors.Join(vanished.down.Configure(netsim.Config{Loss: 1}), vanished.up.Configure(netsim.Config{Loss: 1})) != nil {
				t.Fatal("the link stays up")
			}
		}
		start := time.Now()
		if err := room.Publish(roomStream, tick, boardAt(tick)); err != nil || time.Since(start) != 0 {
			t.Fatalf("tick %d: Publish took %v, with %v", tick, time.Since(start), err)
		}
		if time.Sleep(period); tick < vanishAt {
			continue
		}
		for i, s := range others {
			if at, held := s.tick.Load(), s.server.Stats().Memory; at != tick-1 || held > usual*3/2 {
				t.Fatalf("tick %d: client %d is at %d, and takes %d bytes after %d", tick, i+1, at, held, usual)
			}
		}
		// The 32 pending records, the baseline and the newest state.
		if held := vanished.server.Stats().Memory; held > 34*1100 {
			t.Fatalf("tick %d: the vanished client takes %d bytes", tick, held)
		}
	}
	if err := vanished.server.Err(); !errors.Is(err, deltamw.ErrPeerGone) || room.Len() != len(others) || vanished.server.Stats().Memory != 0 {
		t.Errorf("%d members are left; the vanished one has %v and %d bytes", room.Len(), err, vanished.server.Stats().Memory)
	}
}

func TestMembersJoinAndLeaveWhileARoomPublishes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// All sleep for whole periods, so they wake together and race.
		const period, lastTick = 20 * time.Millisecond, 200
		var room deltamw.Room
		var game, players sync.WaitGroup
		for _, stream := range []deltamw.StreamID{roomStream, 2} {
			game.Go(func() {
				for tick := uint32(1); tick <= lastTick; tick++ {
					err := errors.Join(room.Publish(stream, tick, boardAt(tick)),
						room.PublishEach(stream+10, tick, func(dst []byte, _ deltamw.Member) ([]byte, error) {
							return append(dst, boardAt(tick)...), nil
						}))
					if time.Sleep(period); err != nil {
						t.Error(err)
					}
				}
			})
		}
		end := time.Now().Add(lastTick * period)
		for seed := range uint64(12) {
			players.Go(func() {
				rng, network := rand.New(rand.NewPCG(seed, 0)), netsim.Config{Seed: seed, Loss: 0.05, Delay: period}
				for last := false; !last; {
					s := newSpectator(t, datagramLanes, network, deltamw.Config{}, deltamw.Config{})
					for range 3 {
						room.Leave(s.server)
						time.Sleep(time.Duration(rng.IntN(3)) * period)
						if err := room.Join(s.server); err != nil {
							t.Error(err)
						}
						time.Sleep(time.Duration(rng.IntN(20)) * period)
					}
					if last = time.Now().After(end); last {
						if time.Sleep(5 * time.Second); s.tick.Load() != lastTick {
							t.Errorf("player %d stopped at tick %d", seed, s.tick.Load())
						}
					}
					s.close()
				}
			})
		}
		game.Wait()
		players.Wait()
		if err := room.Publish(roomStream, 0, nil); err != nil || room.Len() != 0 {
			t.Errorf("%d closed members are left, with %v", room.Len(), err)
		}
	})
}

// This runs on real time, as virtual time stands still while anyone waits for a lock.
func TestAMemberThatIsBusyDelaysNoOther(t *testing.T) {
	config := deltamw.Config{Limits: deltamw.Limits{Silence: time.Hour}}
	var room deltamw.Room
	joinBusy := func() (*spectator, chan struct{}) {
		entered, release := make(chan struct{}), make(chan struct{})
		dawdles := config
		dawdles.Install = func(deltamw.Message) error {
			close(entered)
			<-release
			return nil
		}
		s := newSpectator(t, datagramLanes, netsim.Config{}, dawdles, config)
		t.Cleanup(s.close)
		if err := errors.Join(room.Join(s.server), s.client.Send(1, []byte("hello"))); err != nil {
			t.Fatal(err)
		}
		<-entered
		return s, release
	}
	long, releaseLong := joinBusy()
	brief, releaseBrief := joinBusy()
	idle := newSpectator(t, datagramLanes, netsim.Config{}, config, config)
	defer idle.close()
	if err := room.Join(idle.server); err != nil {
		t.Error(err)
	}
	published := make(chan error, 1)
	go func() { published <- room.Publish(roomStream, 1, boardAt(1)) }()
	arrives := func(s *spectator) bool {
		for start := time.Now(); s.tick.Load() != 1 && time.Since(start) < 20*time.Second; {
			time.Sleep(time.Millisecond)
		}
		return s.tick.Load() == 1
	}
	if !arrives(idle) {
		t.Error("the idle member had to wait")
	}
	if close(releaseBrief); !arrives(brief) {
		t.Error("one busy member had to wait for another")
	}
	close(releaseLong)
	if err := <-published; err != nil || !arrives(long) {
		t.Errorf("the busy member was not served: %v", err)
	}
}
