package send

import (
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/internal/path"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// closure is the notice that a stream has closed, which the peer has not answered yet.
type closure struct {
	wire.Closure
	// serial counts the session's closures from 1.
	serial uint64
	sentAt path.Instant
	tries  int
}

// closures repeats those notices. A new stream waits for them if it needs the
// id or the place of a closed one, so there are never more than Limits.Streams.
type closures struct {
	common     *common
	unanswered []closure
	count      uint64
	// bound is above every number of a closed stream. New streams start from it, so
	// that nothing of an earlier life can be taken for theirs.
	bound uint64
}

func (c *closures) add(id uint16, bound uint64) {
	c.count++
	c.bound = max(c.bound, bound)
	c.unanswered = append(c.unanswered, closure{Closure: wire.Closure{Stream: id, Bound: bound}, serial: c.count})
}

// mustPrecede returns the serial of the last closure that the peer must answer before a new
// stream may send, or zero. open counts the open streams, the new one included.
func (c *closures) mustPrecede(id uint16, open int) uint64 {
	sameID := slices.ContainsFunc(c.unanswered, func(each closure) bool { return each.Stream == id })
	if sameID || open+len(c.unanswered) > c.common.session.Streams {
		return c.count
	}
	return 0
}

// answeredUpTo reports whether a closure and all before it are answered.
func (c *closures) answeredUpTo(serial uint64) bool {
	return len(c.unanswered) == 0 || c.unanswered[0].serial > serial
}

func (c *closures) runTimers() {
	common := c.common
	for i := range c.unanswered {
		each := &c.unanswered[i]
		if due := common.Run(path.TimerCloseStream, each.sentAt.Add(common.RTT.Backoff(each.tries))); !due {
			continue
		}
		each.sentAt = common.Now()
		each.tries++
		control := &common.session.Control
		control.Add(each.Append(control.Scratch(), &common.session.Out, wire.KindCloseStream))
		common.session.NoteAsked()
	}
}

// CloseStream frees a stream, if it is open. Its Every messages are still delivered.
func (s *Sender) CloseStream(id uint16) {
	closed := s.find(id)
	if closed == nil {
		return
	}
	s.datagrams.dropStream(closed)
	closed.free()
	s.common.Poke()

	s.common.flushChanged = true
	base := closed.base()
	base.closed = true
	session := s.common.session
	switch {
	case session == nil && base.delivery != wire.Every:
		// Nothing of the stream has left, and nothing waits to.
	case session == nil || session.Version == 1:
		// The peer cannot be told, so the numbers must go on if the id is used again.
		base.watch = watch{}
		base.cause = report.Reset
		base.resyncDue = 0
		return
	case base.delivery != wire.Every && base.waitsForClosure == 0:
		// The peer keeps nothing for an Every stream, and knows nothing of one that had to wait.
		s.closures.add(id, base.baselines.next)
	}
	s.remove(closed)
}

// removeClosed frees the closed streams that the Sender had to keep.
func (s *Sender) removeClosed() {
	for _, each := range slices.Clone(s.streams) {
		if each.base().closed {
			// Every messages that left after the stream was closed have given it baselines again.
			each.free()
			s.remove(each)
		}
	}
}

// HandleStreamClosed takes the answer to a closure.
func (s *Sender) HandleStreamClosed(answer wire.Closure) error {
	c := &s.closures
	c.unanswered = slices.DeleteFunc(c.unanswered, func(each closure) bool { return each.Closure == answer })
	for _, each := range s.streams {
		if base := each.base(); c.answeredUpTo(base.waitsForClosure) {
			base.waitsForClosure = 0
		}
	}
	return nil
}
