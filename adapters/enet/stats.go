package enet

import "time"

// Stats is the counters of one connection.
type Stats struct {
	RTT time.Duration // the smoothed round trip

	DatagramsSent, DatagramsReceived uint64
	BytesSent, BytesReceived         uint64 // without IP and UDP headers

	Retransmitted uint64 // reliable commands that were sent again
	Busy          uint64 // sends that returned transport.ErrBusy
	Promoted      uint64 // sequenced packets that had to go reliably; see Conn.SendPacket

	Withheld   uint64 // reliable commands whose ack waited for the receiver to catch up
	Overflowed uint64 // commands dropped at MaxWaiting; reliable ones come again
	Late       uint64 // unreliable commands dropped as copies, or behind newer ones
	Abandoned  uint64 // unreliable packets given up with fragments missing
	Invalid    uint64 // commands for no channel, or unreliable ones that are too large or do not add up

	PeerBandwidth uint32 // the bytes a second that the peer takes; zero is no limit
}

// ListenerStats is the counters of a listener that belong to no connection.
type ListenerStats struct {
	Peers    int // connections now
	HalfOpen int // unfinished handshakes now

	Refused uint64 // connects turned away at MaxPeers or MaxPeersPerHost
	Evicted uint64 // unfinished handshakes pushed out by newer ones

	Malformed uint64 // datagrams that do not parse
	Stray     uint64 // datagrams for no connection
	Corrupt   uint64 // datagrams with a wrong checksum

	ChecksumMismatch uint64 // connects that are good under the other Config.Checksum
	Compressed       uint64 // datagrams refused as compressed
	// LastMismatch names the last address that was counted in either of those
	// two, and wraps ErrChecksum or ErrCompressed. It is nil before the first.
	LastMismatch error
}
