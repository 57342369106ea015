// Package shortcut lets the goroutine that reads a socket hand a message straight
// to whoever uses the channel. A server gets an ack from each client in each tick,
// and waking a goroutine for it costs several times more than taking it in.
package shortcut

import (
	"sync/atomic"

	"github.com/tickdelta/tickdelta/transport"
)

// Taker sees an unreliable message before it is queued for Receive, and reports
// whether it has dealt with it. It holds up every peer of the socket and may run
// under the channel's lock, so it must not wait, call the channel or keep msg.
type Taker func(msg []byte) (taken bool)

// Point is where a channel keeps its Taker. The channel embeds it under an
// unexported alias, which adds no exported name to the channel.
type Point struct {
	owner transport.Channel
	taker atomic.Pointer[Taker]
}

func (p *Point) point() *Point { return p }

// Open makes p the shortcut of the channel that embeds it.
func Open(p *Point, owner transport.Channel) { p.owner = owner }

// Offer gives a channel a Taker, and reports whether it has a use for one. A type
// that embeds a channel has none, since its own Receive must see every message.
func Offer(channel transport.Channel, taker Taker) bool {
	holder, ok := channel.(interface{ point() *Point })
	if !ok || holder.point().owner != channel {
		return false
	}
	holder.point().taker.Store(&taker)
	return true
}

// Take reports whether the Taker of p, if there is one, has dealt with msg.
func Take(p *Point, msg []byte) bool {
	taker := p.taker.Load()
	return taker != nil && (*taker)(msg)
}
