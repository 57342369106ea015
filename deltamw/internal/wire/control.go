package wire

import (
	"math"
	"strings"
)

// Parsers ignore bytes after the fields that they know, which lets a later
// version append some.

// Ack says that the receiver has installed and stored a snapshot.
type Ack struct {
	Stream uint16
	Target uint64
}

// Append appends the message to dst.
func (m Ack) Append(dst []byte, key *Key) []byte {
	return appendControl(dst, key, KindAck, uint64(m.Stream), m.Target)
}

// Ack parses a frame of KindAck.
func (f Frame) Ack() (Ack, error) {
	r := reader{rest: f.body}
	m := Ack{Stream: r.stream(), Target: r.counter("target")}
	return m, r.err
}

// Receipt says how far the Every messages of a connection have got.
type Receipt struct {
	// Taken counts the messages that the game has taken, and Arrived those
	// that were rebuilt, whether taken or not.
	Taken, Arrived uint64
	// Stamp repeats that of the probe which this answers, or is zero.
	Stamp uint64

	// Next is the number of the block or piece that the receiver expects. Broken says that it
	// can use none until the sender restarts. Version 1 has neither.
	Next   uint64
	Broken bool
}

// Append appends the message to dst, as the given version has it.
func (m Receipt) Append(dst []byte, key *Key, version int) []byte {
	if version > 1 {
		return appendControl(dst, key, KindReceipt, m.Taken, m.Arrived-m.Taken, m.Stamp, m.Next, bit(m.Broken))
	}
	return appendControl(dst, key, KindReceipt, m.Taken, m.Arrived-m.Taken, m.Stamp)
}

// Receipt parses a frame of KindReceipt.
func (f Frame) Receipt() (Receipt, error) {
	r := reader{rest: f.body}
	m := Receipt{Taken: r.counter("count taken")}
	m.Arrived = m.Taken + r.counter("count waiting")
	m.Stamp = r.counter("stamp")
	if f.version > 1 {
		m.Next = r.counter("next block")
		m.Broken = r.flag("flag")
	}
	return m, r.err
}

// Resync says that the receiver cannot use a baseline that a delta named.
type Resync struct {
	Stream uint16
	// Base is the low 16 bits of the baseline's number. In version 2 only the low
	// [ShortBaseBits] of them count, since a delta may have told no more.
	Base uint16
}

// Append appends the message to dst.
func (m Resync) Append(dst []byte, key *Key) []byte {
	return appendControl(dst, key, KindResync, uint64(m.Stream), uint64(m.Base))
}

// Resync parses a frame of KindResync.
func (f Frame) Resync() (Resync, error) {
	r := reader{rest: f.body}
	m := Resync{Stream: r.stream(), Base: uint16(r.number(math.MaxUint16, "base"))}
	return m, r.err
}

// Probe asks what the receiver holds of a stream.
type Probe struct {
	Stream uint16
	Stamp  uint64
	// Base is the sender's confirmed snapshot, or zero.
	Base uint64
}

// Append appends the message to dst.
func (m Probe) Append(dst []byte, key *Key) []byte {
	return appendControl(dst, key, KindProbe, uint64(m.Stream), m.Stamp, m.Base)
}

// Probe parses a frame of KindProbe.
func (f Frame) Probe() (Probe, error) {
	r := reader{rest: f.body}
	m := r.probe()
	return m, r.err
}

func (r *reader) probe() Probe {
	return Probe{Stream: r.stream(), Stamp: r.counter("stamp"), Base: r.counter("base")}
}

// Holdings answers a probe.
type Holdings struct {
	Probe
	HoldsBase bool
	// Newest is the newest snapshot held, or zero.
	Newest uint64
}

// Append appends the message to dst.
func (m Holdings) Append(dst []byte, key *Key) []byte {
	return appendControl(dst, key, KindHoldings, uint64(m.Stream), m.Stamp, m.Base, bit(m.HoldsBase), m.Newest)
}

// Holdings parses a frame of KindHoldings.
func (f Frame) Holdings() (Holdings, error) {
	r := reader{rest: f.body}
	m := Holdings{Probe: r.probe(), HoldsBase: r.flag("flag"), Newest: r.counter("newest snapshot")}
	return m, r.err
}

// AppendStamp appends a ping, a pong or a receipt probe, which carry only a stamp.
func AppendStamp(dst []byte, key *Key, kind Kind, stamp uint64) []byte {
	return appendControl(dst, key, kind, stamp)
}

// Stamp parses a frame of KindPing, KindPong or KindReceiptProbe.
func (f Frame) Stamp() (uint64, error) {
	r := reader{rest: f.body}
	stamp := r.counter("stamp")
	return stamp, r.err
}

// AppendEmpty appends the message that says nothing. It is a sign of life, and a carrier for riders.
func AppendEmpty(dst []byte, key *Key) []byte { return appendControl(dst, key, KindEmpty) }

// Closure names the life of a stream that has closed: all its numbers are below Bound.
type Closure struct {
	Stream uint16
	Bound  uint64
}

// Append appends the notice, of KindCloseStream, or its answer, of KindStreamClosed.
func (m Closure) Append(dst []byte, key *Key, kind Kind) []byte {
	return appendControl(dst, key, kind, uint64(m.Stream), m.Bound)
}

// Closure parses a frame of KindCloseStream or KindStreamClosed.
func (f Frame) Closure() (Closure, error) {
	r := reader{rest: f.body}
	m := Closure{Stream: r.stream(), Bound: r.counter("bound")}
	return m, r.err
}

// MaxReason keeps a close message within the smallest packet.
const MaxReason = 118

// AppendClose appends the message that ends a session, with as much of reason as fits.
func AppendClose(dst []byte, key *Key, reason string) []byte {
	reason = strings.ToValidUTF8(reason[:min(len(reason), MaxReason)], "")
	start := len(dst)
	dst = appendNumbers(append(dst, byte(KindClose)), uint64(len(reason)))
	return seal(append(dst, reason...), start, key)
}

// Reason parses a frame of KindClose.
func (f Frame) Reason() (string, error) {
	r := reader{rest: f.body}
	reason := r.take(r.count(MaxReason, "length of the reason"), "reason")
	return string(reason), r.err
}

func appendControl(dst []byte, key *Key, kind Kind, numbers ...uint64) []byte {
	return seal(appendNumbers(append(dst, byte(kind)), numbers...), len(dst), key)
}
