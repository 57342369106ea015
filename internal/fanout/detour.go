package fanout

// Detour lets a type that wraps a connection take over some of its streams. A room
// reaches a member through methods that the wrapper inherits and cannot replace,
// so without a Detour the room's states would go past the wrapper.
//
// The wrapper embeds a Detour, which adds no exported name to it.
type Detour struct{ publish Publish }

// Publish reports whether the stream is one that the wrapper has taken over, and
// if so publishes the state. It keeps no bytes. It may be called from any
// goroutine, under the room's lock but no connection's.
type Publish func(stream uint16, tick uint32, state []byte) (taken bool, err error)

// NewDetour returns the Detour that leads to publish.
func NewDetour(publish Publish) Detour { return Detour{publish} }

func (d Detour) detour() Publish { return d.publish }

// Divert offers a state to a member's Detour. If the state is not taken, or the
// member has no Detour, the room gives it to the connection as usual.
func Divert(member any, stream uint16, tick uint32, state []byte) (taken bool, err error) {
	wrapper, ok := member.(interface{ detour() Publish })
	if !ok || wrapper.detour() == nil {
		return false, nil
	}
	return wrapper.detour()(stream, tick, state)
}
