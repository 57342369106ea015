package deltamw

import (
	"encoding/binary"
	"fmt"
	"io"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/link"
	"github.com/tickdelta/tickdelta/deltamw/internal/parts"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

const firstHelloGap = link.MaxBackoff / 4

// handshake pairs two instances. An id serves a single session, and a session
// opens only on a hello that echoes the unused id. So no delayed or repeated
// hello, from this peer or from a dead one, can replace a live session.
type handshake struct {
	// unused is the id for the next session.
	unused uint64
	// calledAt is when this end began to call, if it has.
	calledAt link.Time
	calling  bool
	// junk records that something other than the protocol came.
	junk bool

	// sending is the hello on its way out, with Index at its next piece.
	sending wire.Hello
	sentAt  link.Time
	repeats int

	// pieces collects the offer of the instance named by from.
	from   uint64
	pieces *parts.Assembly
}

func newInstanceID(source io.Reader) (uint64, error) {
	var id [8]byte
	if _, err := io.ReadFull(source, id[:]); err != nil {
		return 0, fmt.Errorf("reading an instance id from Config.Rand: %w", err)
	}
	// Zero stands for "none" on the wire.
	return binary.LittleEndian.Uint64(id[:]) | 1<<63, nil
}

func (e *Endpoint) sayHello(from, echo uint64) {
	room := e.packetSize(e.fastLane()) - wire.MaxHelloOverhead
	e.handshake.sending = wire.Hello{From: from, Echo: echo, Count: (len(e.catalog.encoded) + room - 1) / room}
}

// repeatHello runs the timers of an end that has no session or doubts the one it has.
func (e *Endpoint) repeatHello() {
	h, s := &e.handshake, e.session
	from, echo := h.unused, uint64(0)
	switch {
	case s == nil && !h.calling:
		return
	case s == nil:
		if h.calledAt == 0 {
			h.calledAt = e.path.Now
		}
		if e.path.Expired(h.calledAt + e.limits.Silence) {
			e.failSilent(h.unanswered(e.limits.Silence))
			return
		}
	case s.confirmedAt == 0:
		// A peer that has restarted meanwhile takes no echo of its old id, so every other hello has none.
		if from = s.self; !e.silent() || h.repeats%2 == 0 {
			echo = s.peer
		}
	case s.live && !e.path.Reached(s.heardAt+doubtAfter):
		h.repeats = 0
		return
	default:
		// The peer may have restarted, and then it answers nothing but a hello.
		from = s.self
	}
	if e.path.Expired(h.sentAt + min(firstHelloGap<<min(h.repeats, 3)/2, link.MaxBackoff)) {
		h.sentAt = e.path.Now
		h.repeats++
		if h.sending.Index == h.sending.Count {
			e.sayHello(from, echo)
		}
	}
}

func (h *handshake) unanswered(waited time.Duration) error {
	if h.junk {
		return fmt.Errorf("%w: for %v it answered the hello with something else", ErrNotTickdelta, waited)
	}
	return fmt.Errorf("%w: no answer to the hello within Limits.Silence (%v)", ErrPeerGone, waited)
}

// packHello adds pieces of the hello, and reports whether none is left.
func (e *Endpoint) packHello(p *wire.Packer) bool {
	hello, offer := &e.handshake.sending, e.catalog.encoded
	for ; hello.Index < hello.Count; hello.Index++ {
		// The cuts depend on the count alone, so the pieces of repeated hellos fit together.
		hello.Data = offer[len(offer)*hello.Index/hello.Count : len(offer)*(hello.Index+1)/hello.Count]
		if e.scratch = hello.Append(e.scratch[:0]); !p.Add(e.scratch) {
			return false
		}
	}
	return true
}

func (e *Endpoint) handleHello(frame wire.Frame) error {
	hello, err := frame.Hello()
	if err != nil {
		return err
	}
	h, s := &e.handshake, e.session
	switch {
	case hello.From == h.unused || s != nil && hello.From == s.self:
		return fmt.Errorf("%w: it echoes what it is sent", ErrNotTickdelta)
	case s != nil && hello.From == s.peer:
		s.pingDue = true
		return nil
	case hello.Echo != 0 && hello.Echo != h.unused && (s == nil || hello.Echo != s.self):
		e.drop(0, ReasonNoSession)
		return nil
	}
	if whole, err := h.collect(hello); !whole {
		return err
	}
	if hello.Echo != h.unused {
		e.sayHello(h.unused, hello.From)
		return nil
	}
	offer, err := wire.ParseOffer(h.pieces.AppendWhole(nil))
	h.pieces = nil
	if err != nil {
		return err
	}
	return e.openSession(hello.From, &offer)
}

// collect adds a piece, and reports whether to act on the offer: when it has
// just become whole, and after that once for each repeat of the hello.
func (h *handshake) collect(hello wire.Hello) (act bool, err error) {
	if h.pieces == nil || h.from != hello.From || h.pieces.Count() != hello.Count {
		h.from, h.pieces = hello.From, parts.NewAssembly(hello.Count)
	}
	if h.pieces.Has(hello.Index) {
		return h.pieces.Complete() && hello.Index == 0, nil
	}
	if h.pieces.Len()+len(hello.Data) > wire.MaxOffer {
		h.pieces = nil
		return false, fmt.Errorf("%w: an offer of more than %d bytes", ErrMalformed, wire.MaxOffer)
	}
	h.pieces.Add(hello.Index, hello.Data)
	return h.pieces.Complete(), nil
}
