//go:build go1.25

package deltamw

import (
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickdelta/tickdelta/adapters/stream"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

func TestABatchLeavesInOnePacket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newConnPair(t, streamLane, lateAcks, Config{})
		time.Sleep(4 * oneWay)
		before := c.server.Stats().SentPackets
		c.server.Batch(func() {
			for n := range 10 {
				c.server.Batch(func() { testkit.NoError(t, c.server.Send(events, scene(n))) })
				synctest.Wait()
			}
			testkit.NoError(t, c.server.Publish(world, 1, scene(10)))
			synctest.Wait()
			testkit.WantEqual(t, "packets during the batch", c.server.Stats().SentPackets, before)
		})
		time.Sleep(oneWay + time.Millisecond)
		testkit.WantEqual(t, "packets", c.server.Stats().SentPackets-before, 1)
		testkit.WantEqual(t, "installs", c.client.Stats().Installed, 11)
	})
}

func TestFlushWaitsForNoAnswerThatIsHeldBack(t *testing.T) {
	for _, lanes := range []transport.Limits{streamLane, bothLanes} {
		synctest.Test(t, func(t *testing.T) {
			c := newConnPair(t, lanes, lateAcks, Config{Watched: true})
			go func() {
				for _, err := c.client.Receive(t.Context()); err == nil; {
					_, err = c.client.Receive(t.Context())
				}
			}()
			for n := range 5 {
				time.Sleep(time.Second)
				began := time.Now()
				testkit.NoError(t, c.server.Send(events, scene(n)), c.server.Publish(world, uint32(n), scene(n)), c.server.Flush(t.Context()))
				testkit.WantBetween(t, "time to flush", time.Since(began), 2*oneWay, 2*oneWay+5*time.Millisecond)
			}
		})
	}
}

func TestAConnGivesItsReasonAndThePeerTakesBackWhatWasNotDelivered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newConnPair(t, bothLanes, lateAcks, Config{})
		for n := range 3 {
			testkit.NoError(t, c.server.Send(events, scene(n)))
		}
		c.wantNext(scene(0))
		testkit.NoError(t, c.client.CloseWith("rage quit"))
		<-c.server.Done()
		closed, ok := testkit.AsType[*CloseError](c.server.Err())
		if !ok || closed.Reason != "rage quit" {
			t.Errorf("the server ended with %v", c.server.Err())
		}
		testkit.WantError(t, c.server.Flush(t.Context()), ErrPeerClosed)
		wantMessages(t, c.server.Undelivered(), scenes(events, 1, 3))
	})
}

// watching is a channel that claims to notice a dead peer.
type watching struct {
	transport.Channel
	timeout time.Duration
}

func (w watching) PeerTimeout() time.Duration { return w.timeout }

func TestAConnLeavesKeepAlivesToAChannelThatWatchesInTime(t *testing.T) {
	for timeout, quiet := range map[time.Duration]bool{defaultSilence: true, defaultSilence + 1: false, 0: false} {
		synctest.Test(t, func(t *testing.T) {
			a, b, err := netsim.NewPipe(bothLanes, lateAcks)
			testkit.NoError(t, err)
			server := wrapPipe(t, watching{a, timeout}, Config{})
			wrapPipe(t, watching{b, timeout}, Config{})
			time.Sleep(time.Second)
			before := server.Stats().SentPackets
			time.Sleep(time.Minute)
			testkit.NoError(t, server.Err())
			testkit.WantEqual(t, "it sends nothing", server.Stats().SentPackets == before, quiet)
		})
	}
}

func TestAConnOutlivesAChannelThatTookTheWholeSilenceToGiveUp(t *testing.T) {
	for _, maxVersion := range []int{1, 2} {
		synctest.Test(t, func(t *testing.T) {
			c := &connPair{T: t}
			c.newPipes(bothLanes, lateAcks)
			config := Config{MaxVersion: maxVersion}
			c.server = wrapPipe(t, watching{c.serverPipe, defaultSilence}, config)
			c.client = wrapPipe(t, watching{c.clientPipe, defaultSilence}, config)
			time.Sleep(time.Second)
			dead := netsim.Config{Loss: 1}
			testkit.NoError(t, c.serverPipe.Configure(dead), c.clientPipe.Configure(dead), c.server.Send(events, scene(0)))
			time.Sleep(defaultSilence)
			testkit.NoError(t, c.serverPipe.Close(), c.clientPipe.Close())
			c.wantReceiveError(ErrDetached)

			time.Sleep(defaultSilence - time.Second)
			c.newPipes(bothLanes, lateAcks)
			testkit.NoError(t, c.server.Reattach(c.serverPipe), c.client.Reattach(c.clientPipe))
			c.wantNext(scene(0))
		})
	}
}

// metered counts the bytes that are written to a connection.
type metered struct {
	net.Conn
	written *atomic.Int64
}

func (m metered) Write(b []byte) (int, error) {
	m.written.Add(int64(len(b)))
	return m.Conn.Write(b)
}

// longFramer hides that a channel reads short frames.
type longFramer struct{ transport.Channel }

func TestShortFramesGoOnlyToAPeerThatIsKnownToReadThem(t *testing.T) {
	for name, c := range map[string]struct {
		config Config
		hide   bool
		frame  int64
	}{"a new peer": {Config{}, false, 1}, "a peer of version 1": {Config{MaxVersion: 1}, false, 4}, "another channel": {Config{}, true, 4}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var written atomic.Int64
				near, far := net.Pipe()
				var channel transport.Channel = stream.Wrap(far)
				if c.hide {
					channel = longFramer{channel}
				}
				conns := connPair{T: t, server: wrapPipe(t, stream.Wrap(metered{near, &written}), Config{}), client: wrapPipe(t, channel, c.config)}
				time.Sleep(time.Second / 2)
				before := conns.server.Stats()
				written.Store(0)
				for n := range 20 {
					testkit.NoError(t, conns.server.Send(events, []byte{byte(n)}))
					conns.wantNext([]byte{byte(n)})
				}
				synctest.Wait()
				after := conns.server.Stats()
				framing := written.Load() - int64(after.SentBytes-before.SentBytes)
				testkit.WantEqual(t, "bytes of framing", framing, c.frame*int64(after.SentPackets-before.SentPackets))
			})
		})
	}
}

func TestFlushSucceedsIfThePeerClosesAsSoonAsItHasTheLastState(t *testing.T) {
	for _, lanes := range []transport.Limits{streamLane, datagramLane, bothLanes} {
		t.Run(laneName(lanes), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := newConnPair(t, lanes, lateAcks, Config{})
				for n := range 4 {
					testkit.NoError(t, c.server.Publish(world, uint32(n), scene(n)))
					c.wantNext(scene(n))
				}
				testkit.NoError(t, c.client.Close(), c.server.Flush(t.Context()))
			})
		})
	}
}

func TestCloseSendsWhatABatchHoldsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newConnPair(t, streamLane, lateAcks, Config{})
		c.server.Batch(func() { testkit.NoError(t, c.server.Send(events, scene(0)), c.server.Close()) })
		c.wantNext(scene(0))
	})
}

func TestFlushReportsOnceThatARestartLostTheMessagesOfAClosedStream(t *testing.T) {
	for _, maxVersion := range []int{1, 2} {
		synctest.Test(t, func(t *testing.T) {
			c := newConnPair(t, streamLane, lateAcks, Config{MaxVersion: maxVersion})
			testkit.NoError(t, c.server.Send(events, scene(0)))
			c.server.CloseStream(events)
			c.newPipes(streamLane, lateAcks)
			c.client = wrapPipe(t, c.clientPipe, Config{})
			testkit.NoError(t, c.server.Reattach(c.serverPipe))
			testkit.WantError(t, c.server.Flush(t.Context()), ErrPeerRestarted)
			wantMessages(t, c.server.Undelivered(), scenes(events, 0, 1))
			testkit.NoError(t, c.server.Flush(t.Context()), c.server.Send(events, scene(1)))
			c.wantNext(scene(1))
		})
	}
}

func TestFlushReturnsWithoutAPacketFromThePeer(t *testing.T) {
	flushAfter := func(t *testing.T, conn *Conn, act func()) error {
		flushed := make(chan error, 1)
		go func() { flushed <- conn.Flush(t.Context()) }()
		synctest.Wait()
		act()
		synctest.Wait()
		if len(flushed) == 0 {
			t.Fatal("Flush still waits")
		}
		return <-flushed
	}
	t.Run("the stream is closed", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			c := newConnPair(t, streamLane, lateAcks, Config{Watched: true})
			testkit.NoError(t, c.server.Publish(world, 0, scene(0)))
			testkit.NoError(t, flushAfter(t, c.server, func() { c.server.CloseStream(world) }))
		})
	})
	t.Run("the state is dropped", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			c := &connPair{T: t}
			c.newPipes(streamLane, lateAcks)
			c.server = wrapPipe(t, c.serverPipe, Config{Watched: true})
			c.server.countBatch(1)
			testkit.NoError(t, c.server.Publish(world, 0, scene(0)))
			c.client = wrapPipe(t, c.clientPipe, Config{Watched: true, Limits: Limits{Incoming: 10}})
			time.Sleep(time.Second)
			endBatch := func() {
				c.server.countBatch(-1)
				c.server.poke()
			}
			testkit.WantError(t, flushAfter(t, c.server, endBatch), ErrTooLarge)
		})
	})
}
