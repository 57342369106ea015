package resume

import (
	"context"
	"encoding/binary"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/session"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

const (
	stateStream deltamw.StreamID = iota
	eventStream

	frame = 33 * time.Millisecond
)

// echo is the client: it returns all that it gets, so the server's checks cover both directions.
func echo(ctx context.Context, client *session.Session) error {
	for {
		message, err := client.Receive(ctx)
		switch {
		case err != nil:
		case message.Stream == eventStream:
			err = client.SendContext(ctx, eventStream, message.Bytes)
		default:
			err = client.Publish(stateStream, message.Tick, message.Bytes)
		}
		if err != nil {
			return err
		}
	}
}

// match is the server: each tick it sends the tick's number as an event, and publishes it as state.
type match struct {
	tick, state, events atomic.Uint32
	// over is cancelled with the first fault.
	over context.Context
}

func play(tb testing.TB, player *session.Session) *match {
	over, end := context.WithCancelCause(context.Background())
	m := &match{over: over}
	var running sync.WaitGroup
	running.Go(func() { end(m.send(player)) })
	running.Go(func() { end(m.check(player)) })
	tb.Cleanup(func() {
		end(nil)
		running.Wait()
	})
	return m
}

func (m *match) send(player *session.Session) error {
	for m.over.Err() == nil {
		tick := m.tick.Add(1)
		number := binary.LittleEndian.AppendUint32(nil, tick)
		if err := player.Send(eventStream, number); err != nil {
			return err
		}
		if err := player.Publish(stateStream, tick, append(number, testkit.Pattern(500)...)); err != nil {
			return err
		}
		time.Sleep(frame)
	}
	return nil
}

func (m *match) check(player *session.Session) error {
	for {
		message, err := player.Receive(m.over)
		if err != nil {
			return err
		}
		number := binary.LittleEndian.Uint32(message.Bytes)
		if message.Stream == stateStream {
			m.state.Store(number)
			continue
		}
		want := m.events.Add(1)
		if number != want {
			return fmt.Errorf("event %d came in place of %d", number, want)
		}
	}
}

// catchUp returns how long it takes until state from after the call has been to
// the client and back. It also waits for all events up to then.
func (m *match) catchUp(tb testing.TB) time.Duration {
	tb.Helper()
	start := time.Now()
	tick := m.tick.Load()
	testkit.Eventually(tb, "current state", func() bool { return m.state.Load() > tick || m.over.Err() != nil })
	took := time.Since(start)
	testkit.Eventually(tb, "all events", func() bool { return m.events.Load() > tick || m.over.Err() != nil })
	testkit.NoError(tb, context.Cause(m.over))
	return took
}
