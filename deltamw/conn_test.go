//go:build go1.25

package deltamw

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

// These tests run in a synctest bubble, which has virtual time and fails on a leaked goroutine.

type connPair struct {
	*testing.T
	server, client         *Conn
	serverPipe, clientPipe *netsim.Pipe
}

func wrapPipe(t *testing.T, pipe transport.Channel, config Config) *Conn {
	t.Helper()
	conn, err := Wrap(pipe, config)
	testkit.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func newConnPair(t *testing.T, lanes transport.Limits, network netsim.Config, config Config) *connPair {
	t.Helper()
	c := &connPair{T: t}
	c.newPipes(lanes, network)
	c.server, c.client = wrapPipe(t, c.serverPipe, config), wrapPipe(t, c.clientPipe, config)
	testkit.NoError(t, c.server.Handshake(t.Context()), c.client.Handshake(t.Context()))
	return c
}

func (c *connPair) newPipes(lanes transport.Limits, network netsim.Config) {
	c.Helper()
	var err error
	c.serverPipe, c.clientPipe, err = netsim.NewPipe(lanes, network)
	testkit.NoError(c, err)
}

func (c *connPair) wantNext(want []byte) {
	c.Helper()
	m, err := c.client.Receive(c.Context())
	if testkit.NoError(c, err); !bytes.Equal(m.Bytes, want) {
		c.Fatalf("received %.20q, want %.20q", m.Bytes, want)
	}
}

func (c *connPair) wantReceiveError(target error, words ...string) {
	c.Helper()
	_, err := c.client.Receive(c.Context())
	testkit.WantError(c, err, target, words...)
}

var lateAcks = netsim.Config{Delay: oneWay}

func TestConnCarriesAllThreeContractsBothWaysOverLoss(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ticks = 300
		c := newConnPair(t, bothLanes, netsim.Config{Delay: oneWay, Loss: 0.2, Reorder: 0.1, Duplicate: 0.1}, Config{})
		var games sync.WaitGroup
		for _, conn := range []*Conn{c.server, c.client} {
			games.Go(func() {
				for n := range ticks {
					err := errors.Join(conn.Publish(world, uint32(n), scene(n)), conn.Post(sounds, uint32(n), scene(n)), conn.Send(events, scene(n)))
					testkit.WantEqual(t, "error", err, nil)
					time.Sleep(frameTime)
				}
				testkit.WantEqual(t, "error of Flush", conn.Flush(t.Context()), nil)
			})
			games.Go(func() {
				var counts [Every + 1]int
				for newest := -1; newest < ticks-1 || counts[Every] < ticks; {
					m, err := conn.Receive(t.Context())
					n := map[Delivery]int{Latest: int(m.Tick), Arrival: int(m.Tick), Every: counts[Every]}[m.Delivery]
					if err != nil || !bytes.Equal(m.Bytes, scene(n)) || m.Delivery == Latest && n <= newest {
						t.Errorf("%v message %d is %.12q, error %v", m.Delivery, n, m.Bytes, err)
						return
					}
					if counts[m.Delivery]++; m.Delivery == Latest {
						newest = n
					}
				}
				testkit.WantBetween(t, "datagrams", counts[Arrival], ticks*6/10, ticks*9/10)
			})
		}
		games.Wait()
	})
}

func TestPublishingToAVanishedClientNeverWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const silent = 0
		var all []*connPair
		for range testenv.Crowd(100) {
			all = append(all, newConnPair(t, streamLane, lateAcks, Config{Limits: Limits{Silence: time.Minute}}))
		}
		gone := netsim.Config{Loss: 1}
		testkit.NoError(t, all[silent].serverPipe.Configure(gone), all[silent].clientPipe.Configure(gone))
		var memory []int64
		for n := range 180 {
			began := time.Now()
			for _, c := range all {
				testkit.NoError(t, c.server.Publish(world, uint32(n), scene(n)))
			}
			testkit.WantEqual(t, "time spent publishing", time.Since(began), 0)
			time.Sleep(frameTime)
			memory = append(memory, all[silent].server.Stats().Memory)
		}
		testkit.WantEqual(t, "memory for the silent client after 3 s", memory[179], memory[60])
		time.Sleep(oneWay)
		for _, c := range all[silent+1:] {
			c.wantNext(scene(179))
		}
	})
}

func TestConnGoesOnOverANewChannel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newConnPair(t, bothLanes, lateAcks, Config{})
		testkit.NoError(t, c.server.Send(events, scene(0)))
		c.wantNext(scene(0))
		time.Sleep(time.Second)
		testkit.NoError(t, c.serverPipe.Configure(netsim.Config{Loss: 1}), c.server.Send(events, scene(1)))
		time.Sleep(time.Second)
		c.clientPipe.Close()
		c.wantReceiveError(ErrDetached)
		testkit.NoError(t, c.server.Send(events, scene(2)))

		c.newPipes(datagramLane, lateAcks)
		testkit.WantError(t, c.server.Reattach(c.serverPipe), transport.ErrNoLane)
		c.newPipes(streamLane, lateAcks)
		testkit.NoError(t, c.server.Reattach(c.serverPipe), c.client.Reattach(c.clientPipe))
		c.wantNext(scene(1))
		c.wantNext(scene(2))
		testkit.WantEqual(t, "resyncs", c.server.Stats().Resyncs.Total(), 0)
	})
}

func TestADetachedConnEndsWithTheSilenceLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newConnPair(t, bothLanes, lateAcks, Config{})
		began := time.Now()
		c.clientPipe.Close()
		c.wantReceiveError(ErrDetached)
		c.wantReceiveError(ErrPeerGone, "the channel ended", transport.ErrClosed.Error())
		testkit.WantBetween(t, "time", time.Since(began), 9*time.Second, 10*time.Second)
		<-c.client.Done()
		c.newPipes(bothLanes, lateAcks)
		testkit.WantError(t, c.client.Reattach(c.clientPipe), ErrClosed)
	})
}

func TestReceiveReportsARestartedPeerBetweenItsMessages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newConnPair(t, bothLanes, lateAcks, Config{})
		testkit.NoError(t, c.server.Send(events, scene(0)))
		time.Sleep(time.Second)

		c.newPipes(bothLanes, lateAcks)
		testkit.NoError(t, c.client.Reattach(c.clientPipe), wrapPipe(t, c.serverPipe, Config{}).Send(events, scene(1)))
		time.Sleep(time.Second)
		c.wantNext(scene(0))
		c.wantReceiveError(ErrPeerRestarted)
		c.wantNext(scene(1))
	})
}

func TestSendContextWaitsForASlowGame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newConnPair(t, streamLane, lateAcks, Config{Limits: Limits{QueueBytes: 1000}})
		var sender sync.WaitGroup
		defer sender.Wait()
		sender.Go(func() {
			for n := range 20 {
				testkit.WantEqual(t, "error", c.server.SendContext(t.Context(), events, scene(n)), nil)
			}
		})
		time.Sleep(time.Second)
		soon, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		testkit.WantError(t, c.server.SendContext(soon, events, scene(99)), context.DeadlineExceeded)
		testkit.WantError(t, c.server.Flush(soon), context.DeadlineExceeded)
		for n := range 20 {
			c.wantNext(scene(n))
		}
	})
}

func TestCloseWakesCallersAndTheLastMessagesComeFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newConnPair(t, streamLane, lateAcks, Config{})
		blocked := make(chan error)
		go func() {
			_, err := c.server.Receive(t.Context())
			blocked <- err
		}()
		synctest.Wait()
		testkit.NoError(t, c.server.Send(events, scene(0)), c.server.Close(), c.server.Close())
		testkit.WantError(t, <-blocked, ErrClosed)
		testkit.WantError(t, c.server.Flush(t.Context()), ErrClosed)

		time.Sleep(time.Second)
		c.wantNext(scene(0))
		c.wantReceiveError(ErrPeerClosed)
		<-c.client.Done()
	})
}

func TestHandshakeSaysWhyItFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &connPair{T: t}
		c.newPipes(streamLane, lateAcks)
		testkit.NoError(t, c.serverPipe.Send(transport.Reliable, []byte("220 mail ready\r\n")))
		testkit.WantError(t, wrapPipe(t, c.clientPipe, Config{}).Handshake(t.Context()), ErrNotTickdelta)

		c.newPipes(streamLane, lateAcks)
		testkit.NoError(t, c.serverPipe.Send(transport.Reliable, []byte("220 mail ready\r\n")), c.serverPipe.Close())
		testkit.WantError(t, wrapPipe(t, c.clientPipe, Config{}).Handshake(t.Context()), ErrNotTickdelta)

		c.newPipes(streamLane, lateAcks)
		wrapPipe(t, c.serverPipe, codecs(renamed{defaultCodecs[0], "other"}))
		testkit.WantError(t, wrapPipe(t, c.clientPipe, Config{}).Handshake(t.Context()), ErrIncompatible, "other", "learned")
	})
}

func TestABusyChannelGetsFreshStateAndNoBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newConnPair(t, streamLane, netsim.Config{Delay: oneWay, Rate: 20_000}, Config{})
		for n := range uint64(600) {
			testkit.NoError(t, c.server.Publish(world, uint32(n), testkit.Noise(n, 3000)))
			time.Sleep(frameTime)
		}
		time.Sleep(600 * time.Millisecond)
		c.wantNext(testkit.Noise(599, 3000))
		testkit.WantBetween(t, "states in 10 s", c.client.Stats().Installed, 40, 70)
	})
}

func TestDatagramsOnASlowLinkNeitherGrowOldNorHoldUpSend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newConnPair(t, streamLane, netsim.Config{Delay: oneWay, Rate: 40_000}, uncompressed(streamLane))
		const ticks = 20 * 60
		for n := range uint32(ticks) {
			testkit.NoError(t, c.server.Post(sounds, n, testkit.Noise(1, 1100)), c.server.Post(sounds, n, testkit.Noise(2, 1100)))
			if n == ticks/2 {
				testkit.NoError(t, c.server.Send(events, scene(1)))
			}
			time.Sleep(frameTime)
		}
		var newest uint32
		sent := 0
		for m := range c.client.end.Incoming() {
			if newest = max(newest, m.Tick); m.Delivery == Every {
				sent++
			}
		}
		testkit.WantEqual(t, "messages of Send", sent, 1)
		testkit.WantBetween(t, "age of the newest datagram", time.Duration(ticks-newest)*frameTime, 0, 5*time.Second)
	})
}

// eager is a channel that is never busy, of a game that posts whenever a packet leaves.
type eager struct {
	transport.Channel
	onSend func()
}

func (e eager) Send(lane transport.Lane, packet []byte) error {
	e.onSend()
	_ = e.Channel.Send(lane, packet)
	return nil
}

func TestReattachAndCloseReturnWhileTheGameKeepsPosting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const endless = 50_000
		var server atomic.Pointer[Conn]
		var posted atomic.Int64
		flowing := make(chan struct{}, 1)
		post := func() {
			if conn := server.Load(); conn != nil && posted.Add(1) < endless {
				_ = conn.Post(sounds, 0, make([]byte, 1000))
				select {
				case flowing <- struct{}{}:
				default:
				}
				runtime.Gosched()
			}
		}
		c := &connPair{T: t}
		c.newPipes(datagramLane, lateAcks)
		c.server, c.client = wrapPipe(t, eager{c.serverPipe, post}, uncompressed(datagramLane)), wrapPipe(t, c.clientPipe, Config{})
		testkit.NoError(t, c.server.Handshake(t.Context()))
		server.Store(c.server)
		<-flowing

		c.newPipes(datagramLane, lateAcks)
		testkit.NoError(t, c.server.Reattach(eager{c.serverPipe, post}), c.client.Reattach(c.clientPipe))
		testkit.WantBetween(t, "datagrams until Reattach returned", posted.Swap(0), 0, endless-1)
		for posted.Load() < 100 {
			<-flowing
		}
		testkit.NoError(t, c.server.Close())
		testkit.WantBetween(t, "datagrams until Close returned", posted.Load(), 0, endless-1)
	})
}

func TestOnePacketAnswersTheMessagesThatAWaitingGameTakes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newConnPair(t, streamLane, lateAcks, Config{MaxVersion: 1})
		time.Sleep(300 * time.Millisecond)
		before := c.client.Stats().SentPackets
		for n := range 20 {
			testkit.NoError(t, c.server.Send(events, scene(n)))
			time.Sleep(oneWay + receiptGrace/2)
			c.wantNext(scene(n))
			time.Sleep(frameTime)
		}
		testkit.WantEqual(t, "packets for 20 messages", c.client.Stats().SentPackets-before, 20)
	})
}

func TestHandshakeReportsAnEndedChannelAlthoughReceiveHas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &connPair{T: t}
		c.newPipes(streamLane, lateAcks)
		c.client = wrapPipe(t, c.clientPipe, Config{})
		c.serverPipe.Close()
		c.wantReceiveError(ErrDetached)
		testkit.WantError(t, c.client.Handshake(t.Context()), ErrDetached)
	})
}

// flaky is a channel whose Send fails at the given call.
type flaky struct {
	transport.Channel
	sendsLeft atomic.Int64
	err       error
}

func (f *flaky) Send(lane transport.Lane, packet []byte) error {
	if f.sendsLeft.Add(-1) == 0 {
		return f.err
	}
	return f.Channel.Send(lane, packet)
}

func TestEveryMessagesSurviveChannelsThatFailAndAreReplacedAtAnyTime(t *testing.T) {
	for seed := range uint64(8) {
		synctest.Test(t, func(t *testing.T) {
			const count = 200
			rng, network := rand.New(rand.NewPCG(seed, 0)), netsim.Config{Seed: seed, Delay: 10 * time.Millisecond, Loss: 0.1}
			c := newConnPair(t, bothLanes, network, Config{Limits: Limits{QueueBytes: 20_000}})
			message := func(n int) []byte { return append(scene(n), testkit.Noise(uint64(n), n%7/6*3000)...) }
			var games sync.WaitGroup
			defer games.Wait()
			games.Go(func() {
				for n := 0; c.server.SendContext(t.Context(), events, message(n)) == nil; n++ {
					_ = c.server.Publish(world, 0, scene(n))
				}
			})
			games.Go(func() {
				defer c.server.Close()
				defer c.client.Close()
				for n := 0; n < count; {
					switch m, err := c.client.Receive(t.Context()); {
					case errors.Is(err, ErrDetached) || m.Stream == world:
					case err != nil || !bytes.Equal(m.Bytes, message(n)):
						t.Errorf("seed %d: message %d is %.12q, error %v, the server's %v", seed, n, m.Bytes, err, c.server.Err())
						return
					default:
						n++
					}
				}
			})
			for open := true; open; {
				time.Sleep(time.Duration(rng.IntN(10)) * 10 * time.Millisecond)
				network.Seed = rng.Uint64()
				c.newPipes(bothLanes, network)
				f := &flaky{Channel: c.serverPipe, err: []error{transport.ErrClosed, transport.ErrTooLarge, io.EOF}[rng.IntN(3)]}
				f.sendsLeft.Store(rng.Int64N(40))
				open = errors.Join(c.server.Reattach(f), c.client.Reattach(c.clientPipe)) == nil
			}
		})
	}
}

func TestFlushReportsAStateThatThePeersLimitRuledOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &connPair{T: t}
		c.newPipes(streamLane, lateAcks)
		c.server, c.client = wrapPipe(t, c.serverPipe, Config{}), wrapPipe(t, c.clientPipe, Config{Limits: Limits{Snapshot: 500}})
		testkit.NoError(t, c.server.Publish(world, 1, testkit.Noise(1, 501)))
		testkit.WantError(t, c.server.Flush(t.Context()), ErrTooLarge, "the peer's")
		testkit.NoError(t, c.server.Publish(world, 2, scene(2)), c.server.Flush(t.Context()))
	})
}
