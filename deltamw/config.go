package deltamw

import (
	"crypto/rand"
	"fmt"
	"io"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/send"
	"github.com/tickdelta/tickdelta/deltamw/internal/terms"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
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

	// Lanes describes what carries an Endpoint's packets. A Conn asks its channel,
	// and takes a size other than zero as a cap on that lane's. An Endpoint's
	// default is both lanes with packets of 1200 bytes, which works
	// on any single lane too. But on one that loses packets Send crawls, and a
	// message of many packets may never arrive whole.
	// Naming the real lanes saves needless repeats on a reliable one.
	Lanes transport.Limits

	Limits Limits

	// Install, if set, sees each verified message before it is stored, queued
	// and acked. An error refuses it, and the sender tries again. The hook must
	// not keep or change the bytes. Of the Endpoint or Conn it may call Publish,
	// Post, Send and what only reads, but nothing else.
	Install func(Message) error

	// OnEvent, if set, learns the reason for each full snapshot, drop and
	// resync. It should be quick, may run for several connections at once, and must
	// not call a Room, nor a Conn's Reattach, Close or methods that wait. Events
	// that it causes itself reach it after it has returned.
	OnEvent func(Event)

	// Rand is the source of instance ids. The default is crypto/rand; a seeded
	// one makes a simulation repeat.
	Rand io.Reader

	// Watched says that the game notices a dead peer by its own means, and then closes the
	// connection. The peer is asked to send no keep-alives, and a silent peer no longer ends
	// the connection. Limits.Silence then bounds only two waits: for the peer's first packet
	// on a channel, and for a new channel after a Conn has lost the old one.
	//
	// A Conn behaves as if Watched were set when its channel is a [transport.Watcher] whose
	// timeout is at most Limits.Silence.
	Watched bool

	// Chained lets a Latest stream code each snapshot against the snapshot sent just before
	// it, without waiting for that snapshot's ack. It takes effect only while the connection
	// has a reliable lane and no unreliable one. The longer the round trip, the more bytes
	// it saves. The price is a full snapshot whenever the peer refuses a snapshot or the
	// channel is replaced.
	Chained bool

	// AfterSends lists Latest streams that keep their order with Send: a snapshot of such a
	// stream reaches the peer's game only after all messages that were given to Send before
	// it was published. So no state shows an entity before the event that announces it.
	// The peer's Install hook sees a snapshot when it arrives, which may be earlier.
	AfterSends []StreamID

	// Redundant lists Arrival streams of small datagrams, such as a player's inputs, of at
	// most 512 bytes each. Each packet repeats the datagrams that are not acked yet, so a
	// lost packet delays them only until the next packet. They arrive once and in order. A
	// datagram that is not acked within a second is given up and counted as a drop.
	Redundant []StreamID

	// MaxVersion, if set, is the newest wire version that this end speaks. Two ends use the
	// newest version that both speak. Chained, AfterSends and Redundant need version 2, and
	// have no effect on a connection that uses version 1.
	MaxVersion int

	// Pool, if set, is a limit on memory that this connection shares with others.
	Pool *MemoryPool

	// OnMessage, if set, is told of each message, under any contract, when it first leaves
	// this end or when this end installs it, and learns its size on the wire. Package
	// traffic builds its figures on this hook. It must be quick, and must not call the
	// Endpoint or Conn.
	OnMessage func(Observed)
}

const (
	// 1200 bytes and the headers of IPv6, UDP and KCP fit the smallest MTU of IPv6.
	defaultPacket = 1200
	// The largest control message fits in this.
	minPacket = 128
)

var defaultCodecs = []codec.Codec{learned.New()}

func (c Config) withDefaults() (Config, error) {
	if c.Rand == nil {
		c.Rand = rand.Reader
	}
	if c.Lanes == (transport.Limits{}) {
		c.Lanes = transport.Limits{Reliable: defaultPacket, Unreliable: defaultPacket}
	}
	if len(c.Codecs) == 0 {
		c.Codecs = defaultCodecs
	}
	if c.MaxVersion < 0 {
		return c, fmt.Errorf("%w: MaxVersion is %d", ErrConfig, c.MaxVersion)
	}
	if c.MaxVersion == 0 || c.MaxVersion > wire.Version {
		c.MaxVersion = wire.Version
	}
	err := checkLanes(c.Lanes)
	if err == nil {
		c.Limits, err = c.Limits.withDefaults()
	}
	return c, err
}

func (c *Config) wishes(limits *terms.Limits, shortFrames bool) terms.Wishes {
	streamCodecs := make(map[uint16][]codec.Codec, len(c.StreamCodecs))
	for stream, codecs := range c.StreamCodecs {
		streamCodecs[uint16(stream)] = codecs
	}
	return terms.Wishes{
		Version: c.MaxVersion, Limits: limits, Codecs: c.Codecs, StreamCodecs: streamCodecs,
		Watched: c.Watched, ShortFrames: shortFrames,
	}
}

func (c *Config) senderOptions(catalog *terms.Catalog) send.Options {
	return send.Options{Catalog: catalog, Chained: c.Chained, AfterSends: wireIDs(c.AfterSends), Redundant: wireIDs(c.Redundant)}
}

func wireIDs(streams []StreamID) (ids []uint16) {
	for _, stream := range streams {
		ids = append(ids, uint16(stream))
	}
	return ids
}

func (c *Config) installHook() func(report.Message) error {
	install := c.Install
	if install == nil {
		return nil
	}
	return func(message report.Message) error { return install(messageOf(message)) }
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
