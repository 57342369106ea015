package session

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/tickdelta/tickdelta/deltamw/internal/env"
	"github.com/tickdelta/tickdelta/deltamw/internal/parts"
	"github.com/tickdelta/tickdelta/deltamw/internal/path"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/terms"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

const firstHelloGap = path.MaxBackoff / 4

// Handshake pairs two instances. An id serves a single session, and a session
// opens only on a hello that echoes the unused id. So no delayed or repeated
// hello, from this peer or from a dead one, can replace a live session.
type Handshake struct {
	env     *env.Env
	catalog *terms.Catalog
	ids     io.Reader
	// unused is the id for the next session.
	unused uint64

	calling bool
	// calledAt is when the first hello left, or zero.
	calledAt path.Instant
	// graced says that a pause in the game's calls has put off the end of the call once.
	graced bool
	// junk records that something other than the protocol came.
	junk bool

	// sending is the hello on its way out, with Index at its next piece.
	sending wire.Hello
	sentAt  path.Instant
	repeats int
	scratch []byte

	// pieces collects the offer of the instance named by from.
	from   uint64
	pieces *parts.Assembly
}

// NewHandshake returns the handshake of an end that takes its instance ids from ids.
func NewHandshake(e *env.Env, catalog *terms.Catalog, ids io.Reader) (Handshake, error) {
	unused, err := newInstanceID(ids)
	return Handshake{env: e, catalog: catalog, ids: ids, unused: unused}, err
}

func newInstanceID(source io.Reader) (uint64, error) {
	var id [8]byte
	if _, err := io.ReadFull(source, id[:]); err != nil {
		return 0, fmt.Errorf("reading an instance id from Config.Rand: %w", err)
	}
	// Zero stands for "none" on the wire.
	return binary.LittleEndian.Uint64(id[:]) | 1<<63, nil
}

// Call makes this end say hello until it is answered.
func (h *Handshake) Call() { h.calling = true }

// NoteJunk notes that something other than the protocol came before any session.
func (h *Handshake) NoteJunk() { h.junk = true }

// HeardJunk reports whether NoteJunk was called.
func (h *Handshake) HeardJunk() bool { return h.junk }

// Sending reports whether pieces of a hello wait for a packet.
func (h *Handshake) Sending() bool { return h.sending.Index < h.sending.Count }

// Hush gives up the hello that is on its way out, as when it was cut for another lane.
func (h *Handshake) Hush() {
	h.sending = wire.Hello{}
	h.sentAt = 0
}

// Reattach starts the call over, on a new channel.
func (h *Handshake) Reattach() {
	h.Hush()
	h.calledAt = 0
	h.repeats = 0
}

func (h *Handshake) sayHello(from, echo uint64) {
	room := h.env.PacketSize(h.env.FastLane()) - wire.MaxHelloOverhead
	h.sending = wire.Hello{From: from, Echo: echo, Count: (len(h.catalog.Offer()) + room - 1) / room}
}

// RunTimers repeats the hello of an end that has no session, or doubts the one it
// has. The error, if any, ends the connection.
func (h *Handshake) RunTimers(s *Session) error {
	switch {
	case s == nil && !h.calling:
	case s == nil:
		if unanswered := h.runCallTimer(); unanswered {
			return h.unanswered()
		}
		h.repeat(h.unused, 0)
	case !s.Confirmed() && s.Silent() && h.repeats%2 == 1:
		// A peer that has restarted meanwhile takes no echo of its old id, so every other hello has none.
		h.repeat(s.self, 0)
	case !s.Confirmed():
		h.repeat(s.self, s.peer)
	case s.live && h.env.Now() < s.doubtAt():
		h.env.Arm(path.TimerDoubt, s.doubtAt())
		h.repeats = 0
	default:
		// The peer may have restarted, and then it answers nothing but a hello.
		h.repeat(s.self, 0)
	}
	return nil
}

func (h *Handshake) runCallTimer() (unanswered bool) {
	silence := h.env.Limits.Silence
	if h.calledAt == 0 {
		h.calledAt = h.env.Now()
	}
	if resumed := h.env.ResumedAt(); !h.graced && resumed.Add(pauseGrace-silence) > h.calledAt {
		h.graced = true
		h.calledAt = resumed.Add(pauseGrace - silence)
	}
	return h.env.Run(path.TimerSilence, h.calledAt.Add(silence))
}

func (h *Handshake) repeat(from, echo uint64) {
	gap := min(firstHelloGap<<min(h.repeats, 3)/2, path.MaxBackoff)
	if due := h.env.Run(path.TimerHello, h.sentAt.Add(gap)); !due {
		return
	}
	h.sentAt = h.env.Now()
	h.repeats++
	if !h.Sending() {
		h.sayHello(from, echo)
	}
}

func (h *Handshake) unanswered() error {
	waited := h.env.Limits.Silence
	if h.junk {
		return fmt.Errorf("%w: for %v it answered the hello with something else", report.ErrNotTickdelta, waited)
	}
	return fmt.Errorf("%w: no answer to the hello within Limits.Silence (%v)", report.ErrPeerGone, waited)
}

// Pack adds as many pieces of the hello as fit.
func (h *Handshake) Pack(p *wire.Packer) {
	if !h.Sending() {
		return
	}
	hello := &h.sending
	offer := h.catalog.Offer()
	for ; h.Sending(); hello.Index++ {
		// The cuts depend on the count alone, so the pieces of repeated hellos fit together.
		hello.Data = offer[len(offer)*hello.Index/hello.Count : len(offer)*(hello.Index+1)/hello.Count]
		h.scratch = hello.Append(h.scratch[:0])
		if added := p.Add(h.scratch); !added {
			return
		}
	}
	h.scratch = nil
}

// Handle takes a piece of a hello that comes in session s, or before any. If it
// returns the peer's offer, the caller passes that to Open.
func (h *Handshake) Handle(hello wire.Hello, s *Session) (*wire.Offer, error) {
	switch {
	case hello.From == h.unused || s != nil && hello.From == s.self:
		return nil, fmt.Errorf("%w: it echoes what it is sent", report.ErrNotTickdelta)
	case s != nil && hello.From == s.peer:
		s.pingDue = true
		return nil, nil
	case hello.Echo != 0 && hello.Echo != h.unused && (s == nil || hello.Echo != s.self):
		h.env.Drop(0, report.NoSession)
		return nil, nil
	}
	act, err := h.collect(hello)
	if !act {
		return nil, err
	}
	if hello.Echo != h.unused {
		h.sayHello(h.unused, hello.From)
		return nil, nil
	}
	offer, err := wire.ParseOffer(h.pieces.AppendWhole(nil))
	h.pieces = nil
	if err != nil {
		return nil, err
	}
	return &offer, nil
}

// Open answers an offer and returns the new session. With an error, which ends the
// connection, the session has only the keys with which to tell the peer.
func (h *Handshake) Open(offer *wire.Offer) (*Session, error) {
	agreed, err := h.catalog.Negotiate(offer)
	s := New(h.env, agreed, h.unused, h.from)
	h.sentAt = h.env.Now()
	h.repeats = 1
	h.sayHello(s.self, s.peer)
	if err != nil {
		return s, err
	}
	h.unused, err = newInstanceID(h.ids)
	return s, err
}

// collect adds a piece, and reports whether to act on the offer: when it has
// just become whole, and after that once for each repeat of the hello.
func (h *Handshake) collect(hello wire.Hello) (act bool, err error) {
	if h.pieces == nil || h.from != hello.From || h.pieces.Count() != hello.Count {
		h.from = hello.From
		h.pieces = parts.NewAssembly(hello.Count)
	}
	if h.pieces.Has(hello.Index) {
		return h.pieces.Complete() && hello.Index == 0, nil
	}
	if h.pieces.Len()+len(hello.Data) > wire.MaxOffer {
		h.pieces = nil
		return false, fmt.Errorf("%w: an offer of more than %d bytes", wire.ErrMalformed, wire.MaxOffer)
	}
	h.pieces.Add(hello.Index, hello.Data)
	return h.pieces.Complete(), nil
}
