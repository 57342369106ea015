package pluginhost_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/plugins/internal/fixture"
	"github.com/tickdelta/tickdelta/plugins/pluginhost"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

func TestConnKeepsItsOtherStreamsAndEndsInOrder(t *testing.T) {
	withEitherHost(t, func(t *testing.T, start newHost) {
		host := start(t, fixture.Units{BeforeJoin: func() bool { time.Sleep(45 * time.Millisecond); return false }}, pluginhost.Options{})
		near, far, _ := netsim.NewPipe(fixture.Lanes, netsim.Config{Delay: time.Millisecond})
		var installed []deltamw.StreamID
		hooked := deltamw.Config{Install: func(m deltamw.Message) error { installed = append(installed, m.Stream); return nil }}
		a, b := testkit.Must(host.Wrap(near, deltamw.Config{}, fixture.World)), testkit.Must(host.Wrap(far, hooked, fixture.World))
		defer b.Close()
		testkit.NoError(t, a.Handshake(t.Context()))
		for _, err := range []error{a.Send(fixture.World, nil), a.SendAt(fixture.World, 0, nil), a.SendContext(t.Context(), fixture.World+1, nil), a.Post(fixture.World+2, 0, nil), a.Publish(fixture.World+1, 0, nil)} {
			if !errors.Is(err, deltamw.ErrDelivery) {
				t.Errorf("using one of the plugin's streams: %v", err)
			}
		}
		brief, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := b.Receive(brief); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("with nothing to receive: %v", err)
		}

		testkit.NoError(t, a.Publish(fixture.World+3, 1, []byte("hello")), a.Publish(fixture.World, 7, fixture.StateAt(7)), a.Flush(t.Context()), a.Close())
		time.Sleep(time.Second)
		if m := testkit.Must(b.Receive(t.Context())); m.Stream != fixture.World+3 || string(m.Bytes) != "hello" {
			t.Errorf("first came %+v", m)
		}
		if m, err := b.Receive(t.Context()); err != nil || !bytes.Equal(m.Bytes, fixture.StateAt(7)) {
			t.Errorf("second came tick %d, %v", m.Tick, err)
		}
		if _, err := b.Receive(t.Context()); !errors.Is(err, deltamw.ErrPeerClosed) {
			t.Errorf("last came %v", err)
		}
		if !slices.Equal(installed, []deltamw.StreamID{fixture.World + 3}) {
			t.Errorf("Install saw the streams %v", installed)
		}
	})
}

func TestResetSendsAFullSnapshot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := fixture.Embed(t, fixture.Units{}, pluginhost.Options{})
		m := fixture.NewMatch(t, host, host, fixture.Network)
		m.StepUntilSplit()
		m.ExpectRepeat() // The new epoch opens with the newest state again.
		m.Sender.Reset(fixture.World)
		m.Converge()
		if n := m.Sender.Stats().Resyncs.Of(deltamw.ReasonReset); n != 1 {
			t.Errorf("%d resyncs", n)
		}
	})
}

// wrapped returns two ends that have the host's plugin, and have shaken hands.
func wrapped(t *testing.T, host *pluginhost.Host) (a, b *pluginhost.Conn) {
	near, far, _ := netsim.NewPipe(fixture.Lanes, netsim.Config{Delay: time.Millisecond})
	a = testkit.Own(t, testkit.Must(host.Wrap(near, deltamw.Config{}, fixture.World)))
	b = testkit.Own(t, testkit.Must(host.Wrap(far, deltamw.Config{}, fixture.World)))
	testkit.NoError(t, a.Handshake(t.Context()))
	return a, b
}

func wantReceived(t *testing.T, at *pluginhost.Conn, stream deltamw.StreamID, tick uint32) {
	t.Helper()
	m, err := at.Receive(testkit.Context(t))
	if err != nil || m.Stream != stream || m.Tick != tick || !bytes.Equal(m.Bytes, fixture.StateAt(tick)) {
		t.Fatalf("got tick %d on stream %d (%v), want the state of tick %d on %d", m.Tick, m.Stream, err, tick, stream)
	}
}

func TestConnInACoreRoomGoesThroughItsPlugin(t *testing.T) {
	withEitherHost(t, func(t *testing.T, start newHost) {
		a, b := wrapped(t, start(t, fixture.Units{}, pluginhost.Options{}))
		var room deltamw.Room
		testkit.NoError(t, room.Publish(fixture.World, 1, fixture.StateAt(1)), room.Join(a))
		wantReceived(t, b, fixture.World, 1)
		testkit.NoError(t, room.Publish(fixture.World, 2, fixture.StateAt(2)))
		wantReceived(t, b, fixture.World, 2)
		testkit.NoError(t, room.PublishEach(fixture.World, 3, func(dst []byte, _ deltamw.Member) ([]byte, error) {
			return append(dst, fixture.StateAt(3)...), nil
		}))
		wantReceived(t, b, fixture.World, 3)
		testkit.NoError(t, room.Publish(reportStream+1, 4, fixture.StateAt(4)))
		wantReceived(t, b, reportStream+1, 4)
		if s := b.Link().Stats(); s.ReceivedSplit != 3 {
			t.Errorf("%+v", s)
		}
		testkit.WantError(t, room.Publish(packedStream, 5, nil), deltamw.ErrDelivery)
	})
}

func TestRoomMessagesOnThePluginsStreamsArrive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := wrapped(t, quickHost(t))
		var room deltamw.Room
		testkit.NoError(t, room.Join(a))
		for _, stream := range []deltamw.StreamID{fixture.World, packedStream, reportStream} {
			testkit.NoError(t, room.SendAt(stream, 6, fixture.StateAt(6)))
			wantReceived(t, b, stream, 6)
		}
		if err := b.Link().Stats().Err; err != nil {
			t.Errorf("a message was taken for a report: %v", err)
		}
	})
}

func TestClosedStreamDropsWhatIsWithThePluginAndCanBeUsedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := wrapped(t, run(t, taking(10*time.Millisecond), pluginhost.Options{}))
		testkit.NoError(t, a.Publish(fixture.World, 1, fixture.StateAt(1)))
		wantReceived(t, b, fixture.World, 1)
		testkit.NoError(t, a.Publish(fixture.World, 2, fixture.StateAt(2)))
		a.CloseStream(fixture.World)
		time.Sleep(time.Second)
		testkit.NoError(t, a.Publish(fixture.World, 3, fixture.StateAt(3)))
		wantReceived(t, b, fixture.World, 3)
		if s := a.Link().Stats(); s.SentSplit != 2 || a.Stats().Fulls.Total() != 2 {
			t.Errorf("%+v, and %d full snapshots", s, a.Stats().Fulls.Total())
		}
	})
}
