package metering

import (
	"context"
	"math"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/transport"
)

// Observe returns config with a hook added, by which the Tap counts the messages.
func (t *Tap) Observe(config deltamw.Config) deltamw.Config {
	if t == nil {
		return config
	}
	games := config.OnMessage
	config.OnMessage = func(seen deltamw.Observed) {
		direction := Received
		if seen.Sent {
			direction = Sent
		}
		t.plainMessage(direction, seen.Message)
		t.Message(direction, seen.Message, seen.WireBytes)
		if games != nil {
			games(seen)
		}
	}
	return config
}

// Channel returns a channel whose packets the Tap counts.
func (t *Tap) Channel(channel transport.Channel) transport.Channel {
	if t == nil {
		return channel
	}
	tapped := tappedChannel{Channel: channel, tap: t}
	if framer, ok := channel.(transport.ShortFramer); ok {
		return tappedFramer{tapped, framer}
	}
	return tapped
}

// tappedFramer is a type of its own because a Conn tells its peer that a
// [transport.ShortFramer] reads short frames, which another channel may not.
type tappedFramer struct {
	tappedChannel
	transport.ShortFramer
}

type tappedChannel struct {
	transport.Channel
	tap *Tap
}

func (c tappedChannel) Send(lane transport.Lane, packet []byte) error {
	err := c.Channel.Send(lane, packet)
	if err == nil {
		c.tap.Packet(Sent, lane, len(packet))
	}
	return err
}

func (c tappedChannel) Receive(ctx context.Context, dst []byte) ([]byte, transport.Lane, error) {
	packet, lane, err := c.Channel.Receive(ctx, dst)
	if err == nil {
		c.tap.Packet(Received, lane, len(packet)-len(dst))
	}
	return packet, lane, err
}

// PeerTimeout implements [transport.Watcher]. A channel that is none outlives a silent peer for ever.
func (c tappedChannel) PeerTimeout() time.Duration {
	if watcher, ok := c.Channel.(transport.Watcher); ok {
		return watcher.PeerTimeout()
	}
	return math.MaxInt64
}
