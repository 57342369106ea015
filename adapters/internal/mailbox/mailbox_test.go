package mailbox

import (
	"bytes"
	"errors"
	"testing"

	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
)

func TestMessagesLeaveInOrderOfArrivalAndBeforeTheEnd(t *testing.T) {
	box := New()
	box.arrivals = 1<<32 - 3
	lanes := []transport.Lane{1, 0, 0, 1, 1, 0}
	for n, lane := range lanes {
		box.Put(lane, []byte{byte(n)})
	}
	box.End(ErrClosedByPeer)
	for n, want := range lanes {
		if msg, lane, err := box.Receive(testkit.Lifetime(t), nil); !bytes.Equal(msg, []byte{byte(n)}) || lane != want {
			t.Fatalf("message %d: got %v, %v, %v", n, msg, lane, err)
		}
	}
	box.Close()
	if _, _, err := box.Receive(testkit.Lifetime(t), nil); !errors.Is(err, ErrClosedByPeer) {
		t.Errorf("got %v, want the first reason", err)
	}
}

func TestFullUnreliableLaneDropsTheOldest(t *testing.T) {
	box := New()
	for n := range 20 {
		box.Put(transport.Unreliable, bytes.Repeat([]byte{byte(n)}, unreliableCapacity/16))
	}
	if msg, _, _ := box.Receive(testkit.Lifetime(t), nil); msg[0] != 4 || box.Stats().Overflowed != 4 {
		t.Errorf("the oldest is %d with %+v, want 4 dropped", msg[0], box.Stats())
	}
}

func TestSteadyStateAllocatesNothing(t *testing.T) {
	box, msg, ctx := New(), make([]byte, 1000), testkit.Lifetime(t)
	if n := testing.AllocsPerRun(100, func() {
		box.Put(transport.Reliable, msg)
		msg, _, _ = box.Receive(ctx, msg[:0])
	}); n != 0 {
		t.Errorf("%v allocations per message", n)
	}
}
