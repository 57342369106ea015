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
		for _, err := range []error{a.Send(fixture.World, nil), a.SendContext(t.Context(), fixture.World+1, nil), a.Post(fixture.World+2, 0, nil), a.Publish(fixture.World+1, 0, nil)} {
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
