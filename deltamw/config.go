package deltamw

import (
	"crypto/rand"
	"fmt"
	"io"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/transport"
)

// Config sets up an Endpoint or a Conn. The zero Config works, and one Config
// may serve any number of connections.
type Config struct {
	// Codecs lists the codecs that this end has, best first. A sender uses the
	// first of its list that the receiver lists too. The default is learned
	// alone. With [codec.Raw] alone, compression is off in both directions,
	// whatever the peer lists.
	Codecs []codec.Codec

	// StreamCodecs gives single streams a list of their own, in both directions.
	StreamCodecs map[StreamID][]codec.Codec

	// Lanes describes what carries an Endpoint's packets; a Conn asks its
	// channel. The default is both lanes with packets of 1200 bytes, which works
	// on any single lane too. But on one that loses packets Send crawls, and a
	// message of many packets may never arrive whole.
	// Naming the real lanes saves needless repeats on a reliable one.
	Lanes transport.Limits

	Limits Limits

	// Install, if set, sees each verified message before it is stored, queued
	// and acked. An error refuses it, and the sender tries again. The hook must
	// not keep or change the bytes, nor call the Endpoint or Conn, which is
	// locked meanwhile.
	Install func(Message) error

	// OnEvent, if set, learns the reason for each full snapshot, drop and
	// resync. It should be quick, may run on several goroutines at once, and
	// must not call a Room, nor a Conn's Reattach, Close or methods that wait.
	OnEvent func(Event)

	// Rand is the source of instance ids. The default is crypto/rand; a seeded
	// one makes a simulation repeat.
	Rand io.Reader
}

const (
	// 1200 bytes and the headers of IPv6, UDP and KCP fit the smallest MTU of IPv6.
	defaultPacket = 1200
	// The largest control message fits in this.
	minPacket = 128
	// Larger packets would keep a slow link silent for seconds, and save nothing.
	maxPacket = 16 << 10
)

func (c Config) withDefaults() (Config, error) {
	if c.Rand == nil {
		c.Rand = rand.Reader
	}
	if c.Lanes == (transport.Limits{}) {
		c.Lanes = transport.Limits{Reliable: defaultPacket, Unreliable: defaultPacket}
	}
	err := checkLanes(c.Lanes)
	if err == nil {
		c.Limits, err = c.Limits.withDefaults()
	}
	return c, err
}

func checkLanes(lanes transport.Limits) error {
	if lanes == (transport.Limits{}) {
		return fmt.Errorf("%w: there is no lane to send on", ErrConfig)
	}
	for _, lane := range [...]transport.Lane{transport.Reliable, transport.Unreliable} {
		if size := lanes.Of(lane); size != 0 && size < minPacket {
			return fmt.Errorf("%w: the %v lane takes %d bytes, and %d are needed", ErrConfig, lane, size, minPacket)
		}
	}
	return nil
}
