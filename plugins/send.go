package plugins

import (
	"fmt"
	"sync/atomic"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/plugins/internal/packed"
)

// form is how a snapshot travels.
type form uint8

const (
	formPlain form = iota
	formWhole
	formSplit
)

// frame is a published snapshot. Once sent, it does not change.
type frame struct {
	// number orders frames, since one that goes without the plugin overtakes those that wait for it.
	number uint64
	tick   uint32
	header int
	// whole and split are packed states. split is nil if the plugin was of no use.
	whole, split []byte
}

var frameNumbers atomic.Uint64

func newFrame(tick uint32, snapshot []byte, header int) *frame {
	return &frame{number: frameNumbers.Add(1), tick: tick, header: header, whole: packed.Whole(snapshot, header)}
}

func (f *frame) snapshot() []byte { return f.whole[1:] }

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

// split reports whether the plugin has taken a frame. If so, then is called within the deadline.
func (h *Host) split(f *frame, then func()) bool {
	header, body := f.snapshot()[:f.header], f.snapshot()[f.header:]
	return h.try(body, false) && h.submit(job{header: header, input: body, done: func(state []byte, _ error) {
		f.split = state
		then()
	}}) == nil
}

// sending is the half of a Link that publishes.
type sending struct {
	newest *frame
	form   form
	// refusal is the connection's error for a snapshot whose Publish has returned.
	refusal error
	// peerDown and peerLosses are from the peer's last report.
	peerDown   bool
	peerLosses uint32
}

// Publish offers the complete state of the stream. It copies state and never
// waits. If the connection refuses a snapshot that has been to the plugin, the
// next call returns that error, and publishes its own state all the same.
func (l *Link) Publish(tick uint32, state []byte) error { return l.PublishWithHeader(tick, state, 0) }

// PublishWithHeader is Publish for a state whose first headerSize bytes, at most
// 127, are not for the encoder to see. They arrive with the rest.
func (l *Link) PublishWithHeader(tick uint32, state []byte, headerSize int) error {
	if headerSize < 0 || headerSize > min(len(state), packed.MaxHeader) {
		return fmt.Errorf("a header of %d bytes in a state of %d, where the limit is %d: %w",
			headerSize, len(state), packed.MaxHeader, deltamw.ErrTooLarge)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	f, earlier := newFrame(tick, state, headerSize), l.out.refusal
	l.out.refusal = nil
	if !l.wantsSplit() || !l.host.split(f, func() { l.sendLater(f) }) {
		if err := l.send(f); err != nil {
			return err
		}
	}
	return earlier
}

// Reset is [deltamw.Endpoint.Reset] for the Link's stream.
func (l *Link) Reset() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.paired() {
		l.conn.Reset(l.stream + packedOffset)
	} else {
		l.conn.Reset(l.stream)
	}
}

func (l *Link) wantsSplit() bool { return l.paired() && !l.out.peerDown }

func (l *Link) sendLater(f *frame) {
	defer l.wake()
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.send(f); err != nil {
		l.out.refusal = fmt.Errorf("tick %d: %w", f.tick, err)
	}
}

func (l *Link) send(f *frame) error {
	if l.overtook(f) {
		return nil
	}
	as := l.formFor(f)
	return l.sent(f, as, l.conn.Publish(f.in(as, l.stream)))
}

func (l *Link) overtook(f *frame) bool { return l.out.newest != nil && l.out.newest.number > f.number }

func (l *Link) formFor(f *frame) form {
	switch {
	case !l.paired():
		return formPlain
	case f.split == nil || l.out.peerDown:
		return formWhole
	}
	return formSplit
}

// sent follows an attempt to publish. Fields may pass a limit that their
// snapshot keeps to, so those get a second attempt.
func (l *Link) sent(f *frame, as form, err error) error {
	switch {
	case err != nil && as == formSplit:
		return l.sent(f, formWhole, l.conn.Publish(f.in(formWhole, l.stream)))
	case err != nil:
		return err
	case as == formSplit:
		l.stats.SentSplit++
	default:
		l.stats.SentWhole++
	}
	l.out.newest, l.out.form = f, as
	return nil
}

// handleReport follows the peer's plugin, and repeats a newest snapshot that the peer's game did not get.
func (l *Link) handleReport(r report) {
	out, paired := &l.out, l.paired()
	// A peer that has restarted counts afresh, and may reach the same number.
	lost := (r.down || r.losses != out.peerLosses) && out.form == formSplit
	if paired && r.down != out.peerDown {
		l.host.options.Logger.Debug("the peer's plugin changed state", "stream", l.stream, "in_use", !r.down)
	}
	out.peerDown, out.peerLosses = r.down, r.losses
	as := formPlain
	if paired {
		as = formWhole
	}
	wrongStream := (out.form == formPlain) != (as == formPlain)
	if f := out.newest; f != nil && (lost || wrongStream) {
		if err := l.sent(f, as, l.conn.Publish(f.in(as, l.stream))); err != nil {
			out.refusal = fmt.Errorf("tick %d: %w", f.tick, err)
		}
	}
}
