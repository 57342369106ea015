package netconn

import (
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/internal/burst"
	"github.com/tickdelta/tickdelta/internal/streamwire"
	"github.com/tickdelta/tickdelta/transport"
)

// batch is what leaves in one write to the connection underneath.
type batch struct{ writes, packets codec.Block }

func (b *batch) empty() bool { return len(b.writes.Entries) == 0 && len(b.packets.Entries) == 0 }

// outbox is this end's direction. At first writes pass through. After upgrade
// they gather in a batch, as in a socket's buffer, and a goroutine codes and sends them.
type outbox struct {
	conn net.Conn
	sent *counter
	runs burst.Detector
	// turn keeps the pieces of one Write together.
	turn sync.Mutex
	// writable tells the side channel that a batch has left.
	writable chan struct{}
	// drained is closed once nothing more will be written.
	drained chan struct{}

	monitor
	waiting *batch
	peer    streamwire.Codecs
	// err is what writing returns from now on.
	err error

	upgraded bool
	// wrotePlain says that a write has begun to pass through, and writingPlain that one still is.
	wrotePlain, writingPlain bool
	// newDeadline says that the connection underneath lacks the game's deadline. Only a plain write gets it.
	newDeadline bool
	// shakingHands keeps plain writes out of a TLS handshake, which a timeout would end for good.
	shakingHands bool
}

// handshaker is a connection like a *tls.Conn.
type handshaker interface{ Handshake() error }

func newOutbox(conn net.Conn, sent *counter) *outbox {
	b := &outbox{conn: conn, sent: sent, waiting: new(batch), writable: make(chan struct{}, 1), drained: make(chan struct{})}
	_, b.shakingHands = conn.(handshaker)
	b.init()
	return b
}

func (b *outbox) write(p []byte) (int, error) {
	b.turn.Lock()
	defer b.turn.Unlock()
	b.Lock()
	defer b.Unlock()
	for b.shakingHands && !b.upgraded && b.err == nil && !b.expired() {
		b.waitWithDeadline()
	}
	if !b.upgraded && b.err == nil && !b.expired() {
		return b.passThrough(p)
	}
	for written := 0; ; {
		piece := p[written:min(len(p), written+streamwire.MaxBlock)]
		if err := b.waitForRoom(len(piece)); err != nil {
			return written, err
		}
		if len(piece) > 0 {
			b.waiting.writes.Add(0, 0, piece)
			b.runs.Wrote()
			b.changed.Broadcast()
		}
		written += len(piece)
		if written == len(p) {
			return written, nil
		}
	}
}

// passThrough lets go of the lock while it writes.
func (b *outbox) passThrough(p []byte) (int, error) {
	if b.newDeadline {
		b.newDeadline = false
		// A connection that refuses this has ended or has no deadlines.
		_ = b.conn.SetWriteDeadline(b.deadline)
	}
	b.wrotePlain = true
	b.writingPlain = true
	b.Unlock()
	n, err := b.conn.Write(p)
	b.sent.plain(p[:n])
	b.Lock()
	b.writingPlain = false
	b.changed.Broadcast()
	return n, err
}

func (b *outbox) waitForRoom(size int) error {
	for {
		writes := &b.waiting.writes
		switch {
		case b.err != nil:
			return b.err
		case b.expired():
			return opError(b.conn, "write", os.ErrDeadlineExceeded)
		case len(writes.Bytes)+size <= streamwire.MaxBlock && len(writes.Entries) < codec.MaxEntries:
			return nil
		}
		b.waitWithDeadline()
	}
}

// offer queues a packet of the side channel, and never waits.
func (b *outbox) offer(packet []byte) error {
	b.Lock()
	defer b.Unlock()
	if b.err != nil {
		return fmt.Errorf("%w: %w", transport.ErrClosed, b.err)
	}
	if len(b.waiting.packets.Bytes)+len(packet) > streamwire.MaxPacket {
		return transport.ErrBusy
	}
	b.waiting.packets.Add(0, 0, packet)
	b.runs.Wrote()
	b.changed.Broadcast()
	return nil
}

func (b *outbox) setDeadline(t time.Time) error {
	b.Lock()
	defer b.Unlock()
	b.moveDeadline(t)
	b.newDeadline = !b.writingPlain
	if b.newDeadline {
		return nil
	}
	return b.conn.SetWriteDeadline(t)
}

func (b *outbox) handshakeDone() {
	b.Lock()
	defer b.Unlock()
	b.shakingHands = false
	b.changed.Broadcast()
}

func (b *outbox) plainAndIdle() bool {
	b.Lock()
	defer b.Unlock()
	return !b.upgraded && !b.writingPlain
}

func (b *outbox) setPeer(codecs streamwire.Codecs) {
	b.Lock()
	defer b.Unlock()
	b.peer = codecs
}

// upgrade codes all later writes, and puts greeting before them. Unless it is
// urgent, or the peer may be holding back plain bytes for it, it waits for them.
func (b *outbox) upgrade(encoder *streamwire.Encoder, greeting []byte, urgent bool) {
	b.Lock()
	defer b.Unlock()
	if b.err == nil {
		b.upgraded = true
		go b.pump(encoder, greeting, urgent || b.wrotePlain)
	}
}

// finish refuses further writes with err. Those that were accepted still leave.
func (b *outbox) finish(err error) (drained <-chan struct{}) {
	b.Lock()
	defer b.Unlock()
	if b.err == nil {
		b.err = err
		if !b.upgraded {
			close(b.drained)
		}
	}
	b.changed.Broadcast()
	b.signalWritable()
	return b.drained
}

func (b *outbox) pump(encoder *streamwire.Encoder, wire []byte, urgent bool) {
	defer close(b.drained)
	b.takeOver()
	spare := new(batch)
	for urgent || b.waitForWork() {
		urgent = false
		b.runs.Wait()
		taken, peer := b.swap(spare)
		var err error
		wire, err = b.encode(wire, encoder, taken, peer)
		if err == nil {
			b.sent.packet(len(wire))
			_, err = b.conn.Write(wire)
		}
		if err != nil {
			b.finish(err)
			return
		}
		wire = wire[:0]
		spare = taken
	}
}

// takeOver waits for the last plain write. From then on a deadline only concerns
// waiting for room, since half a frame could never be taken back.
func (b *outbox) takeOver() {
	b.Lock()
	defer b.Unlock()
	for b.writingPlain {
		b.changed.Wait()
	}
	// A connection that refuses this had no deadline.
	_ = b.conn.SetWriteDeadline(time.Time{})
}

func (b *outbox) waitForWork() bool {
	b.Lock()
	defer b.Unlock()
	for b.waiting.empty() && b.err == nil {
		b.changed.Wait()
	}
	return !b.waiting.empty()
}

func (b *outbox) swap(spare *batch) (*batch, streamwire.Codecs) {
	spare.writes.Reset()
	spare.packets.Reset()
	b.Lock()
	defer b.Unlock()
	taken := b.waiting
	b.waiting = spare
	b.changed.Broadcast()
	b.signalWritable()
	return taken, b.peer
}

func (b *outbox) encode(wire []byte, encoder *streamwire.Encoder, taken *batch, peer streamwire.Codecs) ([]byte, error) {
	if len(taken.writes.Entries) > 0 {
		start := len(wire)
		var err error
		wire, err = encoder.AppendBlock(wire, &taken.writes, peer)
		if err != nil {
			return nil, opError(b.conn, "write", err)
		}
		b.sent.block(&taken.writes, len(wire)-start)
	}
	for packet := range entries(&taken.packets) {
		wire = encoder.AppendPacket(wire, packet)
	}
	return wire, nil
}

func (b *outbox) signalWritable() {
	select {
	case b.writable <- struct{}{}:
	default:
	}
}
