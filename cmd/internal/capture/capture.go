// Package capture reads the UDP datagrams and TCP segments of a packet capture,
// one at a time and in bounded memory.
//
// It hides how the traffic was saved. File format, compression, link layer, IP
// fragments, timestamp precision and copies from a second interface make no
// difference to what a [Reader] returns.
package capture

import (
	"errors"
	"io"
	"net/netip"
	"time"
)

// Transport is the protocol above IP.
type Transport uint8

// The transports, with their IP protocol numbers.
const (
	TCP Transport = 6
	UDP Transport = 17
)

func (t Transport) String() string {
	if t == TCP {
		return "TCP"
	}
	return "UDP"
}

// The flags of a TCP segment.
const (
	FIN = 1 << iota
	SYN
	RST
	PSH
	ACK
)

const (
	ipv4Header  = 20
	udpHeader   = 8
	ethernetMTU = 1500

	// UDPOverhead is what IPv4 and UDP add to a datagram.
	UDPOverhead = ipv4Header + udpHeader
	// IPv6Extra is how much longer an IPv6 header is.
	IPv6Extra = ipv6Header - ipv4Header
)

// Packet is a UDP datagram or a TCP segment.
type Packet struct {
	// Time counts from the first packet, in whole microseconds. It never goes back.
	Time      time.Duration
	Transport Transport
	Src, Dst  netip.AddrPort
	// Payload is what the capture holds of the Length bytes that were sent.
	Payload []byte
	Length  int
	// Seq and Flags are TCP's.
	Seq   uint32
	Flags uint8

	header int // of the transport
}

// Cut reports whether some of the payload is missing from the capture.
func (p *Packet) Cut() bool { return len(p.Payload) < p.Length }

// Wire returns how many IP packets p stands for, and their bytes with plain IPv4
// headers. A TCP segment that a network card would split counts as several.
func (p *Packet) Wire() (packets, bytes int) {
	packets = 1
	if room := ethernetMTU - ipv4Header - p.header; p.Transport == TCP && p.Length > room {
		packets = (p.Length + room - 1) / room
	}
	return packets, p.Length + packets*(ipv4Header+p.header)
}

// Summary counts what a Reader has met so far.
type Summary struct {
	// Trace says that the file is a trace, whose frames pose as datagrams from TraceServer.
	Trace bool
	// Packets counts what Next has returned.
	Packets int64
	// Other counts frames that are neither UDP nor TCP, or make no sense.
	Other int64
	// Headless counts frames that the snap length cut before the end of their headers.
	Headless int64
	// Copies counts packets that were left out because another interface had shown them.
	Copies int64
	// Unfinished counts datagrams of which some IP fragment never came. Those with a UDP header are returned as cut.
	Unfinished int64
	// Foreign counts frames of a link type that is not supported, the last of which was ForeignLink.
	Foreign     int64
	ForeignLink string
	// Snap is the longest frame that was cut by a snap length, as it was saved.
	Snap int
	// Damage is why reading ended before the file did. It wraps ErrCutShort or ErrDamaged.
	Damage error
}

// Errors of a file. Match them with [errors.Is].
var (
	ErrEmpty      = errors.New("the file is empty")
	ErrNotCapture = errors.New("not a pcap, pcapng or trace file")
	ErrCutShort   = errors.New("the file is cut short")
	ErrDamaged    = errors.New("the file is damaged")
)

// frame is one record of a file.
type frame struct {
	time time.Time
	link linkType
	// place tells the interfaces of a capture apart.
	place uint32
	data  []byte
	// missing is how many bytes the snap length cut off.
	missing int
}

// Reader reads one capture. It is for one goroutine.
type Reader struct {
	// read returns the next frame, or io.EOF.
	read    func() (frame, error)
	release func()
	done    bool

	summary   Summary
	fragments defragmenter
	copies    copyFilter
	clock     clock
	packet    Packet
}

// Next returns the next packet, which is valid until the next call, or false
// at the end of what can be read.
func (r *Reader) Next() (*Packet, bool) {
	for !r.fragments.nextStump(&r.packet) {
		if r.done {
			return nil, false
		}
		f, err := r.read()
		if err != nil {
			r.stop(err)
			continue
		}
		if f.missing > 0 {
			r.summary.Snap = max(r.summary.Snap, len(f.data))
		}
		if r.decode(&f) {
			r.clock.advance(f.time)
			break
		}
	}
	r.summary.Packets++
	r.packet.Time = r.clock.now
	return &r.packet, true
}

func (r *Reader) stop(err error) {
	r.done = true
	if !errors.Is(err, io.EOF) {
		r.summary.Damage = nameDamage(err)
	}
	r.fragments.abandonAll()
}

// decode reports whether a frame completes a packet that has not been seen before.
func (r *Reader) decode(f *frame) bool {
	if f.link == linkTrace {
		r.packet = Packet{Transport: UDP, Src: TraceServer, Dst: traceClient, Payload: f.data, Length: len(f.data), header: udpHeader}
		return true
	}
	d, err := decodeFrame(f)
	if err == nil && d.fragmented() && !r.join(&d, f) {
		return false
	}
	if err == nil {
		err = d.decodeTransport(&r.packet)
	}
	switch {
	case errors.Is(err, errForeignLink):
		r.summary.Foreign++
		r.summary.ForeignLink = f.link.String()
	case errors.Is(err, errShort) && f.missing > 0:
		r.summary.Headless++
	case err != nil:
		r.summary.Other++
	case r.copies.seen(&d, f):
		r.summary.Copies++
	default:
		return true
	}
	return false
}

// join takes a fragment, and reports whether d is now the whole datagram.
func (r *Reader) join(d *datagram, f *frame) bool {
	// Copies from one place would fall into one datagram, and the last start another.
	if !placeless(d, f) || !r.copies.seen(d, f) {
		return r.fragments.add(d, f)
	}
	if d.offset == 0 {
		r.summary.Copies++
	}
	return false
}

// Summary returns the counts so far.
func (r *Reader) Summary() Summary {
	r.summary.Unfinished = r.fragments.abandoned
	return r.summary
}

// Close frees what the Reader holds. It leaves the file open.
func (r *Reader) Close() {
	r.done = true
	r.release()
}

const (
	// maxDisorder is how far back a timestamp may go and still count as merely out of order.
	maxDisorder = 2 * time.Second
	// maxLeap keeps a damaged timestamp from overflowing the clock.
	maxLeap = 24 * time.Hour
	maxTime = 100 * 365 * 24 * time.Hour
)

// clock makes one steady time of a file's timestamps. Where they leap, as
// between two captures joined end to end, it carries on from where it was.
type clock struct {
	started bool
	last    time.Time
	now     time.Duration
}

func (c *clock) advance(stamp time.Time) {
	stamp = stamp.Truncate(time.Microsecond)
	switch step := stamp.Sub(c.last); {
	case !c.started, step < -maxDisorder, step > maxLeap:
		c.started = true
		c.last = stamp
	case step > 0:
		c.last = stamp
		c.now = min(c.now+step, maxTime)
	}
}
