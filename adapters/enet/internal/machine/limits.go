package machine

import (
	"errors"
	"time"
)

// Fixed by the protocol.
const (
	MinMTU      = 576
	MaxMTU      = 4096
	MaxChannels = 255

	controlChannel = 0xFF
	noSession      = 0xFF
	minWindow      = 4096
	maxWindow      = 65536
	maxHeader      = 12
	halfSeqSpace   = 1 << 15
	// Each so many bytes a second of declared bandwidth allow minWindow bytes in flight.
	bandwidthPerWindow = 64 << 10
)

// Our own choices.
const (
	pingInterval = 500 * time.Millisecond

	// The retransmission timeout: before the first measurement, its least margin
	// over the round trip (a peer may poll only once a frame), and where doubling stops.
	firstRTO   = 300 * time.Millisecond
	rtoMargin  = 25 * time.Millisecond
	maxBackoff = time.Second

	// timerGrain keeps timers from running more than a thousand times a second.
	timerGrain = time.Millisecond

	// maxQueued is the unsent bytes of each lane at which Send says busy: one window.
	maxQueued = maxWindow
	// queueTime shortens that, for unreliable packets, to what a peer's declared bandwidth carries in this time.
	queueTime = 100 * time.Millisecond

	// How far sending runs ahead of the oldest unacknowledged command. libenet
	// acknowledges, and then discards, commands that are too far ahead.
	maxSpanCommands = 4096
	maxSpanBytes    = 512 << 10

	// leastBandwidth is one small datagram a second. A peer that declares less does
	// not mean it: a Godot 4 server passes its number of channels in that place.
	leastBandwidth = MinMTU

	// pacingBurst is how much of a peer's declared bandwidth may be used at once.
	pacingBurst = 50 * time.Millisecond

	// entryCost is charged for each waiting packet, so that empty ones are bounded too.
	entryCost = 64

	// maxHalfOpen handshakes outlast a flood of 160,000 connects a second for a
	// round trip of 100 ms, in a few megabytes.
	maxHalfOpen    = 16384
	verifyInterval = 100 * time.Millisecond

	// crowd is how many handshakes of one address leave their ids hard to hit: a
	// guess of 6 bytes wins an answer of 48 once in 64 times.
	crowd = 64

	// checksumProbeAfter is the number of unanswered connects after which a client also
	// tries the other checksum setting.
	checksumProbeAfter = 3
	// probeSeq marks a connect in another form than our own. A real connect is number 1, and libenet does not look.
	probeSeq = 0

	// lastWords is how often a datagram is sent that nobody will be there to repeat.
	lastWords = 3

	// keepBytes is the largest buffer that is kept while it is empty.
	keepBytes = 512 << 10

	never = time.Duration(1<<63 - 1)
)

// Config is enet.Config, checked and with its defaults filled in.
type Config struct {
	Channels         int
	ConnectData      uint32
	Checksum         bool
	MTU              int
	IdleTimeout      time.Duration
	MaxPeers         int
	MaxPeersPerHost  int
	MaxPacket        int
	MaxWaiting       int
	KeepPeerThrottle bool
}

// Why a peer ended, besides wire.ErrCompressed and transport.ErrTooLarge.
var (
	ErrLocal    = errors.New("enet: disconnected here")
	ErrRemote   = errors.New("enet: disconnected by the peer")
	ErrTimeout  = errors.New("enet: the peer does not answer")
	ErrChecksum = errors.New("enet: the peer's checksum setting differs")
	ErrProtocol = errors.New("enet: the peer broke the protocol")
)

// PeerStats is enet.Stats, where its fields are explained.
type PeerStats struct {
	RTT                              time.Duration
	DatagramsSent, DatagramsReceived uint64
	BytesSent, BytesReceived         uint64
	Retransmitted, Busy, Promoted    uint64
	Withheld, Overflowed, Late       uint64
	Abandoned, Invalid               uint64
	PeerBandwidth                    uint32
}

// HostStats is enet.ListenerStats, where its fields are explained.
type HostStats struct {
	Peers, HalfOpen              int
	Refused, Evicted             uint64
	Malformed, Stray, Corrupt    uint64
	ChecksumMismatch, Compressed uint64
	LastMismatch                 error
}
