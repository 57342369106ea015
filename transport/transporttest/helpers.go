package transporttest

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/internal/waitgroup"
	"github.com/tickdelta/tickdelta/transport"
)

const (
	// patience is how long anything may take on an overloaded machine.
	patience = 30 * time.Second
	// quiet is how long something must not happen before it is believed.
	quiet = 100 * time.Millisecond
)

// message returns size bytes that only this n gives.
func message(n, size int) []byte {
	msg := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(n), byte(n >> 8), byte(n >> 16)}).Read(msg)
	return msg
}

func eventually(done func() bool) bool {
	for start := time.Now(); !done(); time.Sleep(time.Millisecond) {
		if time.Since(start) > patience {
			return false
		}
	}
	return true
}

func within(t *testing.T, limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	t.Cleanup(cancel)
	return ctx
}

// await returns the next value of c, and fails the test if there is none.
func await[T any](t *testing.T, c <-chan T, what string) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(patience):
		t.Fatalf("still waiting for %s", what)
	}
	return value
}

// background runs call on a goroutine of its own.
func background(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	return result
}

func wantError(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("%s: got error %v, want %v", what, got, want)
	}
}

// deliver sends msg, and waits for nothing but Writable while the lane is busy.
func deliver(ch transport.Channel, lane transport.Lane, msg []byte) error {
	for {
		if err := ch.Send(lane, msg); !errors.Is(err, transport.ErrBusy) {
			return err
		}
		select {
		case <-ch.Writable():
		case <-time.After(patience):
			return errors.New("no value from Writable after ErrBusy")
		}
	}
}

func send(t *testing.T, ch transport.Channel, lane transport.Lane, msg []byte) {
	t.Helper()
	wantError(t, "Send", deliver(ch, lane, msg), nil)
}

func receive(t *testing.T, ch transport.Channel) ([]byte, transport.Lane, error) {
	return ch.Receive(within(t, patience), nil)
}

func expect(t *testing.T, ch transport.Channel, lane transport.Lane, want []byte) {
	t.Helper()
	got, gotLane, err := receive(t, ch)
	wantError(t, "Receive", err, nil)
	if gotLane != lane || !bytes.Equal(got, want) {
		t.Fatalf("got %d bytes (%.8x) on the %v lane, want %d (%.8x) on the %v lane",
			len(got), got, gotLane, len(want), want, lane)
	}
}

func closeTogether(channels ...transport.Channel) {
	var wg waitgroup.Group
	for _, ch := range channels {
		wg.Go(func() { _ = ch.Close() })
	}
	wg.Wait()
}
