package kcp

import (
	"bytes"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/tickdelta/tickdelta/adapters/internal/fixture"
	"github.com/tickdelta/tickdelta/transport"
)

func unreliable(body string) []byte {
	return append(appendPrefix(nil, laneUnreliable, testCookie), body...)
}

func TestEachVersionGetsUnreliableMessagesInAFormThatItReads(t *testing.T) {
	for name, c := range map[string]struct {
		heard []byte
		want  []byte // the end of the datagram
	}{
		"one that has not shown its version": {push(1, "\x02"), []byte("\x03\x00\x00\x00\x03hi")},
		"1.39":                               {unreliable("input"), unreliable("hi")},
		"1.40":                               {unreliable("\x04input"), unreliable("\x04hi")},
		"one that answers pings":             {push(1, "\x04time"), unreliable("\x04hi")},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := new(tape)
			channel := openTo(w, unknown)
			defer channel.abort()
			channel.handle(c.heard)
			w.take()
			fixture.Send(t, channel, transport.Unreliable, []byte("hi"))
			if sent := w.take(); len(sent) != 1 || !bytes.HasSuffix(sent[0], c.want) {
				t.Errorf("%s got %q", name, sent)
			}
		})
	}
}

func TestAnOldPeersBytesAreAllItsGames(t *testing.T) {
	w := new(tape)
	c := openTo(w, unknown)
	for _, msg := range []string{"input", "\x04input", "\x05"} {
		c.handle(unreliable(msg))
		fixture.Expect(t, c, transport.Unreliable, []byte(msg))
	}
	c.abort()
	if slices.ContainsFunc(w.take(), func(sent []byte) bool { return sent[0] == laneUnreliable }) {
		t.Error("it was sent a disconnect that it would take for a message")
	}
}

func TestAnOldPeersGoodbyeEndsTheChannel(t *testing.T) {
	c := openTo(new(tape), unknown)
	c.handle(push(1, "\x04"))
	fixture.ExpectEnd(t, c, "by the peer")
}

func TestAPeerThatOnlyLookedNewIsEndedByName(t *testing.T) {
	c := openTo(new(tape), unknown)
	c.handle(unreliable("\x04first"))
	c.handle(unreliable("second"))
	fixture.Expect(t, c, transport.Unreliable, []byte("first"))
	fixture.ExpectEnd(t, c, ErrOldPeer.Error())
}

func TestHellosBefore138AreKnown(t *testing.T) {
	withCookie := append(helloSegment(), 1, 2, 3, 4)
	withCookie[atLength] = 5
	for want, hello := range map[string][]byte{
		"":             append(appendPrefix(nil, laneReliable, 0), helloSegment()...),
		"1.35 to 1.37": append(appendPrefix(nil, laneReliable, 0), withCookie...),
		"before 1.35":  append([]byte{laneReliable}, helloSegment()...),
	} {
		if got := oldHello(hello); got != want {
			t.Errorf("%x is taken for %q, want %q", hello, got, want)
		}
	}
}
