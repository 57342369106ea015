//go:build go1.25

package netsim_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

func TestPipeOutageLosesOneLaneAndStallsTheOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b, err := netsim.NewPipe(transport.Limits{Reliable: 9, Unreliable: 9}, netsim.Config{Loss: 1})
		if err != nil {
			t.Fatal(err)
		}
		start := time.Now()
		_ = a.Send(transport.Unreliable, []byte("lost"))
		_ = a.Send(transport.Reliable, []byte("stalled"))
		time.AfterFunc(time.Hour, func() {
			_ = a.Configure(netsim.Config{Delay: 50 * ms})
			_ = a.Send(transport.Unreliable, []byte("late"))
			a.Close()
		})
		for i, want := range []string{"stalled", "late"} {
			msg, _, err := b.Receive(context.Background(), nil)
			if took := time.Since(start); string(msg) != want || took != time.Hour+time.Duration(i)*50*ms {
				t.Errorf("got %q, %v after %v, want %q", msg, err, took, want)
			}
		}
		if _, _, err := b.Receive(context.Background(), nil); !errors.Is(err, transport.ErrClosed) || a.Stats().Lost != 1 {
			t.Errorf("got %v and %+v, want the end and one loss", err, a.Stats())
		}
	})
}
