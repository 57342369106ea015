package dissect

import (
	"bytes"
	"slices"
	"time"
)

// The pieces that wait behind a hole are bounded by number, by bytes and by time. A
// hole that outlasts one of these is in the capture, not in the connection.
const (
	maxWaiting      = 512
	maxWaitingBytes = 1 << 20
	maxWait         = 2 * time.Second
)

// piece is a TCP or KCP segment.
type piece struct {
	// The piece takes span sequence numbers from seq: one for each byte, or one in all.
	seq, span uint32
	data      []byte
	cost      int
	// more says that the sender's write goes on in the next piece.
	more bool
	// cut says that the capture lacks some of the data.
	cut bool
}

// orderer puts pieces into a stream in sequence, each once.
type orderer struct {
	stream *stream
	// window is how far from the next one a sequence number can be in the same connection.
	window int32

	started bool
	next    uint32
	waiting []piece // by sequence
	held    int
	since   time.Duration
}

func (o *orderer) ahead(p piece) int32 { return int32(p.seq - o.next) }

func (o *orderer) add(p piece, now time.Duration) {
	o.stream.now = now
	if ahead := o.ahead(p); !o.started || ahead > o.window || ahead < -o.window {
		if o.started {
			o.end()
		}
		o.started = true
		o.next = p.seq
	}
	if o.ahead(p) <= 0 {
		o.pass(p)
	} else {
		o.hold(p, now)
	}
	for len(o.waiting) > 0 && (o.ahead(o.waiting[0]) <= 0 ||
		len(o.waiting) > maxWaiting || o.held > maxWaitingBytes || now-o.since > maxWait) {
		o.passOldest()
		o.since = now
	}
}

func (o *orderer) hold(p piece, now time.Duration) {
	if len(o.waiting) == 0 {
		o.since = now
	}
	at, _ := slices.BinarySearchFunc(o.waiting, p.seq, func(other piece, seq uint32) int { return int(int32(other.seq - seq)) })
	p.data = bytes.Clone(p.data)
	o.waiting = slices.Insert(o.waiting, at, p)
	o.held += len(p.data)
}

func (o *orderer) passOldest() {
	p := o.waiting[0]
	o.waiting = slices.Delete(o.waiting, 0, 1)
	o.held -= len(p.data)
	if o.ahead(p) > 0 {
		o.stream.interrupt()
		o.next = p.seq
	}
	o.pass(p)
}

// pass takes a piece that starts at or before the next sequence number.
func (o *orderer) pass(p piece) {
	repeated := uint32(-o.ahead(p))
	if repeated >= p.span {
		return
	}
	o.next = p.seq + p.span
	if p.cut {
		o.stream.interrupt()
		o.stream.sink.Unread(p.cost)
		return
	}
	o.stream.write(p.data[repeated:], p.cost, p.more)
}

func (o *orderer) end() {
	for len(o.waiting) > 0 {
		o.passOldest()
	}
	o.stream.interrupt()
}
