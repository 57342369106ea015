// Package machine is the ENet 1.3 protocol without sockets, goroutines or a clock.
//
// Datagrams go into [Host.Handle] and come out of [Host.Flush]. Time is the
// duration since any fixed moment, and never runs backwards. A host and its
// peers belong to one goroutine at a time.
package machine

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tickdelta/tickdelta/internal/admit"
	"github.com/tickdelta/tickdelta/internal/enet/wire"
	"github.com/tickdelta/tickdelta/internal/udpsock"
)

// Emit sends a datagram. It must not keep it, nor call the host.
type Emit func(to udpsock.Route, datagram []byte)

// route finds a connection. Ids need to be unique only within an address, so
// they are not a scarce table index, and can be made hard to guess.
type route struct {
	addr udpsock.Route
	id   uint16
}

// Host is all the connections of one socket.
type Host struct {
	cfg       Config
	secret    [32]byte
	listening bool

	peers    map[route]*Peer
	caps     *admit.Caps
	all      []*Peer // the same, in an order that repeats from run to run
	dirty    []*Peer // those with something to flush
	wakeAt   time.Duration
	accepted []*Peer

	halfOpen map[route]*halfOpen
	knocking map[udpsock.Route]int // how many of them each address has
	arrivals fifo[*halfOpen]

	in    wire.Datagram
	out   packer
	stats HostStats
}

// NewHost returns a host whose ids and tokens derive from secret, which must be
// random outside tests. It accepts connections until [Host.StopListening].
func NewHost(cfg Config, secret [32]byte) *Host {
	return &Host{
		cfg: cfg, secret: secret, listening: true, wakeAt: never,
		peers: map[route]*Peer{}, caps: admit.NewCaps(cfg.MaxPeers, cfg.MaxPeersPerHost),
		halfOpen: map[route]*halfOpen{}, knocking: map[udpsock.Route]int{},
	}
}

// StopListening makes the host ignore new clients.
func (h *Host) StopListening() {
	h.listening = false
	h.arrivals = fifo[*halfOpen]{}
	clear(h.halfOpen)
	clear(h.knocking)
}

// Accept returns a peer that has finished its handshake, or nil.
func (h *Host) Accept() *Peer {
	if len(h.accepted) == 0 {
		return nil
	}
	p := h.accepted[0]
	h.accepted = slices.Delete(h.accepted, 0, 1)
	return p
}

// Backlog returns the number of peers that wait for Accept.
func (h *Host) Backlog() int { return len(h.accepted) }

// Stats returns the counters that belong to no single peer.
func (h *Host) Stats() HostStats {
	s := h.stats
	s.Peers, s.HalfOpen = len(h.peers), len(h.halfOpen)
	return s
}

// Dirty reports whether Flush has work before the time that it last returned.
func (h *Host) Dirty() bool { return len(h.dirty) > 0 }

// Handle takes a datagram, which it does not keep. Only a handshake is answered
// through emit; all else waits for Flush, so that acks share datagrams.
func (h *Host) Handle(from udpsock.Route, datagram []byte, now time.Duration, emit Emit) {
	if len(datagram) < 2 {
		h.stats.Malformed++
		return
	}
	at := route{from, binary.BigEndian.Uint16(datagram) & wire.NoPeer}
	p, half := h.peers[at], h.halfOpen[at]
	form := wire.Header{Checksummed: h.cfg.Checksum, CSharp: wire.IsCSharpHandshake(datagram)}
	switch {
	case p != nil && p.state != connecting:
		form.CSharp = p.link.csharp
	case half != nil:
		form.CSharp = half.link.csharp
	}
	err := h.in.ParseAs(datagram, form)
	var connectID uint32
	switch {
	case p != nil && (p.state == connecting || h.in.Session == p.session):
		connectID = p.link.connectID
	case half != nil && h.in.Session == half.session:
		connectID = half.link.connectID
	case at.id != wire.NoPeer || !h.listening:
		h.stats.Stray++
		return
	}

	expected := err == nil && (at.id != wire.NoPeer || h.in.Commands[0].Kind == wire.Connect)
	switch {
	case errors.Is(err, wire.ErrCompressed) && h.cfg.Checksum && flagIsDamage(datagram, connectID):
		h.stats.Corrupt++
	case errors.Is(err, wire.ErrCompressed):
		h.stats.Compressed++
		h.mismatch(from, p, err)
	case !expected || h.cfg.Checksum && !verifyChecksum(datagram, form, connectID):
		h.diagnose(from, p, datagram, connectID, expected)
	case !h.cfg.Checksum && p != nil && p.state == connecting && verifyChecksum(datagram, form, connectID):
		// The four bytes of a checksum that we do not expect can also read as a ping.
		h.diagnose(from, p, datagram, connectID, expected)
	case p != nil:
		p.handle(&h.in, len(datagram), now)
	case half != nil:
		h.finishHandshake(half, len(datagram), now, emit)
	case form.CSharp && h.in.Commands[0].Seq == probeSeq:
		// A client of ours is looking for ENet-CSharp, and has sent its real connect too.
	default:
		h.beginHandshake(from, &h.in.Commands[0], now, emit)
	}
}

// flagIsDamage reports whether the checksum is right without the flag of
// compression, so that one flipped bit does not end a connection.
func flagIsDamage(datagram []byte, connectID uint32) bool {
	const compressed = 0x40
	datagram[0] ^= compressed
	defer func() { datagram[0] ^= compressed }()
	return wire.Verify(datagram, connectID)
}

// diagnose counts a bad datagram. A handshake that is good under the other
// checksum setting is told apart from noise.
func (h *Host) diagnose(from udpsock.Route, p *Peer, datagram []byte, connectID uint32, parsed bool) {
	other := !h.cfg.Checksum
	form := wire.Header{Checksummed: other, CSharp: h.in.CSharp}
	if h.in.ParseAs(datagram, form) == nil && (!other || verifyChecksum(datagram, form, connectID)) {
		c := &h.in.Commands[0]
		switch {
		case h.in.Peer == wire.NoPeer && c.Kind == wire.Connect && c.Seq == probeSeq:
			return // the client's own setting is ours
		case h.in.Peer == wire.NoPeer && c.Kind == wire.Connect && validConnect(c):
			h.stats.ChecksumMismatch++
			h.mismatch(from, nil, checksumError(other))
			return
		case p != nil && p.state == connecting && c.Kind == wire.VerifyConnect && c.Handshake.ConnectID == connectID:
			// The server took our probe. Speak its way, to give back the slot.
			p.link.checksum = other
			p.link.csharp = form.CSharp
			p.link.id = c.Handshake.Peer
			p.link.session = c.Handshake.SessionToServer
			h.stats.ChecksumMismatch++
			h.mismatch(from, p, checksumError(other))
			return
		}
	}
	if parsed {
		h.stats.Corrupt++
	} else {
		h.stats.Malformed++
	}
}

func verifyChecksum(datagram []byte, form wire.Header, connectID uint32) bool {
	if form.CSharp {
		return wire.VerifyCSharp(datagram, connectID)
	}
	return wire.Verify(datagram, connectID)
}

func checksumError(peerHasOne bool) error {
	if peerHasOne {
		return fmt.Errorf("%w: it is on there and off here", ErrChecksum)
	}
	return fmt.Errorf("%w: it is off there and on here", ErrChecksum)
}

func (h *Host) mismatch(from udpsock.Route, p *Peer, cause error) {
	h.stats.LastMismatch = fmt.Errorf("%v: %w", from.Remote, cause)
	if p != nil {
		p.abort(cause, 0)
	}
}

// Flush runs the timers and emits all that may be sent. It returns the time at
// which it wants to be called again, unless the host becomes dirty first.
func (h *Host) Flush(now time.Duration, emit Emit) time.Duration {
	if now >= h.wakeAt {
		h.wakeAt = h.expireHandshakes(now)
		for _, p := range h.all {
			if now >= p.wakeAt {
				p.touch()
			} else {
				h.wakeAt = min(h.wakeAt, p.wakeAt)
			}
		}
		h.wakeAt = max(h.wakeAt, now+timerGrain)
	}
	for _, p := range h.dirty {
		h.out.begin(&p.link, &p.stats, stamp(now), emit)
		p.wakeAt = max(p.flush(&h.out, now), now+timerGrain)
		h.out.finish()
		p.dirty = false
		h.wakeAt = min(h.wakeAt, p.wakeAt)
		if p.state == ended {
			h.all = slices.DeleteFunc(h.all, func(q *Peer) bool { return q == p })
		}
		p.changed()
	}
	clear(h.dirty)
	h.dirty = h.dirty[:0]
	return h.wakeAt
}

// stamp is the time as a datagram carries it.
func stamp(now time.Duration) uint16 { return uint16(now / time.Millisecond) }
