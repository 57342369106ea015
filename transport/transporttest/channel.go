package transporttest

import (
	"context"
	"encoding/binary"
	"errors"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/transport"
)

const (
	// floodLimit is more than any channel may hold for a peer that does not receive.
	floodLimit = 32 << 20
	// largestTried keeps the suite quick where a limit is huge.
	largestTried = 4 << 20
)

func channelChecks(ad Adapter) []check[pair] {
	return []check[pair]{
		{"EverySizeArrivesWhole", true, everySizeArrivesWhole},
		{"RefusalsDoNoHarm", true, refusalsDoNoHarm},
		{"BytesStayTheCallers", true, bytesStayTheCallers},
		{"ContextLosesNothing", true, contextLosesNothing},
		{"ReliableKeepsOrderAndBoundaries", ad.Reliable, reliableKeepsOrderAndBoundaries},
		{"ShortFramesMayBeginAtAnyMessage", ad.Reliable, shortFramesMayBeginAtAnyMessage},
		{"SendersMayRace", ad.Reliable, sendersMayRace},
		{"ReliableHoldsTheSenderBack", ad.Reliable, reliableHoldsTheSenderBack},
		{"UnreliableDrops", ad.Unreliable, unreliableDrops},
		{"CloseEndsEverything", true, closeEndsEverything},
		{"CloseRacesWithSend", true, closeRacesWithSend},
		{"CloseLetsMessagesLeave", ad.Reliable, closeLetsMessagesLeave},
		{"CloseOfAFullChannelIsBounded", ad.Reliable, closeOfAFullChannelIsBounded},
	}
}

func everySizeArrivesWhole(t *testing.T, p pair) {
	limits := p.a.Limits()
	for _, lane := range p.lanes() {
		limit := min(limits.Of(lane), largestTried)
		for _, size := range []int{1, 2, 255, 256, 1100, 1400, 4096, 60000, limit - 1, limit} {
			if size >= 1 && size <= limit {
				send(t, p.a, lane, message(size, size))
				expect(t, p.b, lane, message(size, size))
			}
		}
	}
	if now := p.a.Limits(); now.Reliable < limits.Reliable || now.Unreliable < limits.Unreliable {
		t.Errorf("the limits shrank from %+v to %+v", limits, now)
	}
	if p.a.RemoteAddr() == nil {
		t.Error("RemoteAddr is nil")
	}
}

func shortFramesMayBeginAtAnyMessage(t *testing.T, p pair) {
	framer, ok := p.a.(transport.ShortFramer)
	if !ok {
		t.Skip("the channel is no ShortFramer")
	}
	sizes := []int{3, 1, 127, 128, 20000, 2}
	for _, size := range sizes {
		send(t, p.a, transport.Reliable, message(size, size))
		expect(t, p.b, transport.Reliable, message(size, size))
		framer.UseShortFrames()
		// The other direction keeps its form.
		send(t, p.b, transport.Reliable, message(size, size))
		expect(t, p.a, transport.Reliable, message(size, size))
	}
}

func refusalsDoNoHarm(t *testing.T, p pair) {
	for lane, exists := range map[transport.Lane]bool{transport.Reliable: p.Reliable, transport.Unreliable: p.Unreliable, 7: false} {
		if !exists {
			wantError(t, "Send on a missing lane", p.a.Send(lane, []byte{1}), transport.ErrNoLane)
			continue
		}
		wantError(t, "Send of nothing", p.a.Send(lane, nil), transport.ErrEmpty)
		wantError(t, "Send above the limit", p.a.Send(lane, make([]byte, p.a.Limits().Of(lane)+1)), transport.ErrTooLarge)
	}
	for _, lane := range p.lanes() {
		largest := message(1, min(p.a.Limits().Of(lane), largestTried))
		wantError(t, "Send to an empty queue", p.a.Send(lane, largest), nil)
		expect(t, p.b, lane, largest)
	}
}

func bytesStayTheCallers(t *testing.T, p pair) {
	for _, lane := range p.lanes() {
		msg := []byte("first")
		send(t, p.a, lane, msg)
		copy(msg, "later")
		send(t, p.a, lane, msg)
		clear(msg)
		got, _, err := p.b.Receive(within(t, patience), []byte("the "))
		wantError(t, "Receive", err, nil)
		expect(t, p.b, lane, []byte("later"))
		if string(got) != "the first" {
			t.Errorf("got %q on the %v lane, want \"the first\"", got, lane)
		}
	}
}

func contextLosesNothing(t *testing.T, p pair) {
	_, _, err := p.b.Receive(within(t, time.Millisecond), nil)
	wantError(t, "Receive of nothing", err, context.DeadlineExceeded)

	lane := p.lanes()[0]
	want := message(1, min(p.a.Limits().Of(lane), 100000))
	send(t, p.a, lane, want)
	// The contexts end before, while and after the message arrives.
	for wait := time.Duration(0); wait < patience; wait = 2*wait + time.Microsecond {
		got, _, err := p.b.Receive(within(t, wait), nil)
		if err == nil && string(got) == string(want) {
			return
		}
		wantError(t, "Receive of other bytes", err, context.DeadlineExceeded)
	}
	t.Error("the message was lost")
}

func reliableKeepsOrderAndBoundaries(t *testing.T, p pair) {
	const count = 300
	numbered := func(n int) []byte { return message(n, 1+n*n%min(3000, p.a.Limits().Reliable)) }
	var results []<-chan error
	for _, ch := range []transport.Channel{p.a, p.b} {
		results = append(results, background(func() (err error) {
			for n := 0; n < count && err == nil; n++ {
				err = deliver(ch, transport.Reliable, numbered(n))
			}
			return err
		}))
	}
	for n := range count {
		expect(t, p.b, transport.Reliable, numbered(n))
		expect(t, p.a, transport.Reliable, numbered(n))
	}
	for _, result := range results {
		wantError(t, "Send", await(t, result, "a sender"), nil)
	}
	_, _, err := p.b.Receive(within(t, quiet/10), nil)
	wantError(t, "Receive after the last message", err, context.DeadlineExceeded)
}

func sendersMayRace(t *testing.T, p pair) {
	const senders, each = 4, 100
	for sender := range senders {
		go func() {
			// Writable serves one listener, so these poll. The receiver notices a failure.
			for n := range each {
				eventually(func() bool {
					_, _ = p.a.Limits(), p.a.RemoteAddr()
					return !errors.Is(p.a.Send(transport.Reliable, []byte{byte(sender), byte(n)}), transport.ErrBusy)
				})
			}
		}()
	}
	var next [senders]byte
	for range senders * each {
		got, _, err := receive(t, p.b)
		wantError(t, "Receive", err, nil)
		if len(got) != 2 || got[0] >= senders || got[1] != next[got[0]] {
			t.Fatalf("got %v when the senders were at %v", got, next)
		}
		next[got[0]]++
	}
}

// fill sends numbered messages until the reliable lane stays busy, and returns
// their count and size. The last Send has returned ErrBusy.
func fill(t *testing.T, ch transport.Channel) (count, size int) {
	t.Helper()
	size = min(ch.Limits().Reliable, 8000)
	for count*size < floodLimit {
		err := ch.Send(transport.Reliable, message(count, size))
		if err == nil {
			count++
			continue
		}
		wantError(t, "Send", err, transport.ErrBusy)
		select {
		case <-ch.Writable():
		case <-time.After(quiet):
			return count, size
		}
	}
	t.Fatalf("the channel took %d bytes that nobody receives", floodLimit)
	return count, size
}

func reliableHoldsTheSenderBack(t *testing.T, p pair) {
	writable := p.a.Writable()
	count, size := fill(t, p.a)
	if p.Unreliable {
		send(t, p.b, transport.Unreliable, []byte("alive"))
		expect(t, p.a, transport.Unreliable, []byte("alive"))
	}
	for n := range count {
		expect(t, p.b, transport.Reliable, message(n, size))
	}
	await(t, writable, "Writable after the peer caught up")
	if p.a.Writable() != writable {
		t.Error("Writable returned another Go channel")
	}
	send(t, p.a, transport.Reliable, []byte("after"))
	expect(t, p.b, transport.Reliable, []byte("after"))
}

func unreliableDrops(t *testing.T, p pair) {
	size := min(p.a.Limits().Unreliable, 1100)
	msg := message(0, max(size, 4))
	count := floodLimit / 4 / 1100
	for n := range count {
		binary.BigEndian.PutUint32(msg, uint32(n))
		send(t, p.a, transport.Unreliable, msg)
	}
	arrived := 0
	for wait := patience; ; wait = quiet {
		got, lane, err := p.b.Receive(within(t, wait), nil)
		if errors.Is(err, context.DeadlineExceeded) {
			break
		}
		wantError(t, "Receive", err, nil)
		if lane != transport.Unreliable || len(got) != len(msg) || string(got[4:]) != string(msg[4:]) {
			t.Fatalf("got %d damaged bytes on the %v lane", len(got), lane)
		}
		arrived++
	}
	if arrived == 0 || arrived >= count {
		t.Errorf("%d of %d messages waited for a receiver, want some but not all", arrived, count)
	}
}

func closeEndsEverything(t *testing.T, p pair) {
	blocked := background(func() error {
		_, _, err := p.a.Receive(context.Background(), nil)
		return err
	})
	// A round of traffic gives that Receive the time to block.
	send(t, p.a, p.lanes()[0], []byte{1})
	expect(t, p.b, p.lanes()[0], []byte{1})
	wantError(t, "Close", await(t, background(p.a.Close), "Close"), nil)
	wantError(t, "a blocked Receive", await(t, blocked, "Receive"), transport.ErrClosed)
	wantError(t, "a second Close", p.a.Close(), nil)
	wantEnded(t, p.Adapter, p.a)
	if !p.SilentClose {
		wantEnded(t, p.Adapter, p.b)
	}
}

func wantEnded(t *testing.T, ad Adapter, ch transport.Channel) {
	t.Helper()
	_, _, err := receive(t, ch)
	wantError(t, "Receive after the end", err, transport.ErrClosed)
	if err.Error() == transport.ErrClosed.Error() {
		t.Error("the error does not say why the channel ended")
	}
	for _, lane := range ad.lanes() {
		wantError(t, "Send after the end", ch.Send(lane, []byte{1}), transport.ErrClosed)
	}
}

func closeRacesWithSend(t *testing.T, p pair) {
	var senders []<-chan error
	for _, lane := range p.lanes() {
		senders = append(senders, background(func() (err error) {
			for err == nil || errors.Is(err, transport.ErrBusy) {
				err = p.a.Send(lane, []byte{1})
				time.Sleep(time.Microsecond)
			}
			return err
		}))
	}
	_, _, err := receive(t, p.b)
	wantError(t, "Receive", err, nil)
	closeTogether(p.a, p.a, p.b)
	for _, sender := range senders {
		wantError(t, "Send", await(t, sender, "a sender"), transport.ErrClosed)
	}
}

func closeLetsMessagesLeave(t *testing.T, p pair) {
	const count = 10
	size := min(p.a.Limits().Reliable, 1000)
	for n := range count {
		send(t, p.a, transport.Reliable, message(n, size))
	}
	wantError(t, "Close", p.a.Close(), nil)
	for n := range count {
		expect(t, p.b, transport.Reliable, message(n, size))
	}
	if !p.SilentClose {
		wantEnded(t, p.Adapter, p.b)
	}
}

func closeOfAFullChannelIsBounded(t *testing.T, p pair) {
	fill(t, p.a)
	wantError(t, "Close", await(t, background(p.a.Close), "Close"), nil)
	await(t, p.a.Writable(), "Writable after Close")
}
