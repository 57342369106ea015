package shortcut

import (
	"testing"

	"github.com/tickdelta/tickdelta/transport"
)

type channel struct {
	transport.Channel
	Point
}

func TestOnlyTheChannelItselfTakesAShortcut(t *testing.T) {
	c := new(channel)
	Open(&c.Point, c)
	short := func(msg []byte) bool { return len(msg) == 1 }
	if Offer(struct{ *channel }{c}, short) || Offer(struct{ transport.Channel }{c}, short) || Take(&c.Point, []byte("a")) {
		t.Fatal("a message went past a wrapper's Receive")
	}
	if !Offer(c, short) || !Take(&c.Point, []byte("a")) || Take(&c.Point, []byte("long")) {
		t.Error("the Taker did not decide")
	}
}
