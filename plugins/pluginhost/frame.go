package pluginhost

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/plugins/internal/audit"
	"github.com/tickdelta/tickdelta/plugins/internal/packed"
	"github.com/tickdelta/tickdelta/plugins/internal/pool"
)

// form is how a snapshot travels.
type form uint8

const (
	// formPlain is the game's bytes on the game's stream, for a peer without the same plugin.
	formPlain form = iota
	// formWhole is the game's bytes in a packed state.
	formWhole
	// formSplit is fields in a packed state.
	formSplit
)

// frame is a published snapshot. Once sent, it does not change.
type frame struct {
	// number orders frames, since one that goes without the plugin overtakes those that wait for it.
	number     uint64
	tick       uint32
	headerSize int
	// whole and split are packed states. split is nil if the plugin was of no use.
	whole, split []byte
	// bypass is why the frame's stream goes without a plugin that is in use, or nil.
	bypass error
}

var frameNumbers atomic.Uint64

func newFrame(tick uint32, snapshot []byte, headerSize int) *frame {
	return &frame{number: frameNumbers.Add(1), tick: tick, headerSize: headerSize, whole: packed.Whole(snapshot, headerSize)}
}

func (f *frame) snapshot() []byte { return f.whole[1:] }

// limitTo returns the best form that the frame has, of those up to best.
func (f *frame) limitTo(best form) form {
	if f.split == nil {
		return min(best, formWhole)
	}
	return best
}

// in returns the arguments that publish the frame in one form.
func (f *frame) in(as form, stream deltamw.StreamID) (deltamw.StreamID, uint32, []byte) {
	switch as {
	case formSplit:
		return stream + packedOffset, f.tick, f.split
	case formWhole:
		return stream + packedOffset, f.tick, f.whole
	}
	return stream, f.tick, f.snapshot()
}

// splitter takes the frames of one Link or Room to the plugin, for as long as the
// plugin has time for them and makes them smaller.
type splitter struct {
	host  *Host
	seat  pool.Seat
	audit *audit.Audit
}

// newSplitter returns nil for a nil Host, whose Links never ask for fields.
func (h *Host) newSplitter() *splitter {
	if h == nil {
		return nil
	}
	return &splitter{host: h, audit: audit.New(h.codec, &h.audits)}
}

// split gives a frame its fields if it can, and then calls send, as [Host.convert] calls Done.
func (s *splitter) split(f *frame, send func(*frame)) {
	if !s.audit.Next() {
		f.bypass = noGainError(s.audit.Verdict())
		send(f)
		return
	}
	header, body := f.snapshot()[:f.headerSize], f.snapshot()[f.headerSize:]
	s.host.pool.Try(body, false)
	s.host.convert(pool.Job{Header: header, Input: body, Seat: &s.seat, Done: func(state []byte, err error) {
		s.accept(f, state, err)
		send(f)
	}})
}

// splitAndReport splits a frame, and returns the refusal that Publish owes the game. With a
// program that is always an earlier frame's, however quickly the program answers for this one.
func (s *splitter) splitAndReport(f *frame, send func(*frame), takeRefusal func() error) error {
	if s.host.synchronous {
		s.split(f, send)
		return takeRefusal()
	}
	earlier := takeRefusal()
	s.split(f, send)
	return earlier
}

// accept takes the plugin's answer for a frame.
func (s *splitter) accept(f *frame, state []byte, err error) {
	switch {
	case err == nil:
		s.measure(state, f.whole)
	case errors.Is(err, ErrDeclined):
		// The changes of form around a declined snapshot are part of what the plugin costs.
		s.measure(f.whole, f.whole)
	default:
		s.audit.Missed()
	}
	if errors.Is(err, pool.ErrShed) {
		f.bypass = err
	}
	if verdict := s.audit.Verdict(); verdict.Worse {
		f.bypass = noGainError(verdict)
	} else {
		f.split = state
	}
}

func (s *splitter) measure(with, without []byte) {
	if !s.audit.Measure(with, without) {
		return
	}
	logger := s.host.options.Logger
	if verdict := s.audit.Verdict(); verdict.Worse {
		logger.Warn("a stream goes without the plugin", "error", noGainError(verdict))
	} else {
		logger.Info("a stream uses the plugin again")
	}
}

// noGainError is [ErrNoGain] with the figures behind it.
type noGainError audit.Verdict

func (e noGainError) Error() string {
	return fmt.Sprintf("%v: %.0f bytes a snapshot with it, and %.0f without", ErrNoGain, e.SplitBytes, e.WholeBytes)
}

func (noGainError) Unwrap() error { return ErrNoGain }
