package pluginhost

import (
	"errors"
	"fmt"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/plugins/internal/packed"
)

// sending is the half of a Link that publishes.
type sending struct {
	// newest is the last frame that the connection took, and form is how it went.
	newest *frame
	form   form
	// withdrawn says that the stream which newest went on has been closed since.
	withdrawn bool
	// closedAfter is the number of the last frame before the game closed the stream.
	closedAfter uint64
	// refusal is an error of the connection that Publish has yet to return.
	refusal error
	// peer is the peer's last report.
	peer report
}

// Publish offers the complete state of the stream, and copies it. It waits for an
// embedded encoder, and never for a program. If the connection refuses a snapshot
// that a program has split, the next call returns that error, and publishes its
// own state all the same.
func (l *Link) Publish(tick uint32, state []byte) error { return l.PublishWithHeader(tick, state, 0) }

// PublishWithHeader is Publish for a state whose first headerSize bytes, at most
// 127, are not for the encoder to see. They arrive with the rest.
func (l *Link) PublishWithHeader(tick uint32, state []byte, headerSize int) error {
	if headerSize < 0 || headerSize > min(len(state), packed.MaxHeader) {
		return fmt.Errorf("a header of %d bytes in a state of %d, where the limit is %d: %w",
			headerSize, len(state), packed.MaxHeader, deltamw.ErrTooLarge)
	}
	f := newFrame(tick, state, headerSize)
	if l.prepare() {
		return l.splitter.splitAndReport(f, l.sendAndWake, l.takeRefusal)
	}
	l.send(f)
	return l.takeRefusal()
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

// closeStream is [deltamw.Endpoint.CloseStream] for the Link's stream, and drops the frames that are with the plugin.
func (l *Link) closeStream() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.close(l.stream)
	l.close(l.stream + packedOffset)
	l.out.newest = nil
	l.out.closedAfter = frameNumbers.Load()
}

// prepare comes before each new frame, and reports whether the peer can take it as fields.
func (l *Link) prepare() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.withdraw()
	return l.bestForm() == formSplit
}

func (l *Link) sendAndWake(f *frame) {
	l.send(f)
	l.wake()
}

func (l *Link) send(f *frame) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.overtook(f) {
		l.keepRefusal(f, l.publish(f, f.limitTo(l.bestForm())))
	}
}

func (l *Link) takeRefusal() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	refusal := l.out.refusal
	l.out.refusal = nil
	return refusal
}

// The methods below need the Link's lock.

// bestForm returns the best form that the peer can take now.
func (l *Link) bestForm() form {
	switch {
	case !l.paired():
		return formPlain
	case l.out.peer.down:
		return formWhole
	}
	return formSplit
}

// withdraw closes the stream of the newest frame if the peer has no use for it. That saves
// the full snapshot of a frame from before the handshake, and keeps an old frame from
// a peer that restarts. The caller must then publish.
func (l *Link) withdraw() {
	if l.out.newest == nil || l.out.withdrawn {
		return
	}
	switch paired := l.paired(); {
	case l.out.form == formPlain && paired:
		l.close(l.stream)
	case l.out.form != formPlain && l.mismatch != nil:
		l.close(l.stream + packedOffset)
	default:
		return
	}
	l.out.withdrawn = true
}

// close needs a method that Connection cannot gain, as games may implement it.
func (l *Link) close(stream deltamw.StreamID) {
	if conn, ok := l.conn.(interface{ CloseStream(deltamw.StreamID) }); ok {
		conn.CloseStream(stream)
	}
}

func (l *Link) overtook(f *frame) bool {
	return f.number <= l.out.closedAfter || l.out.newest != nil && l.out.newest.number > f.number
}

func (l *Link) keepRefusal(f *frame, err error) {
	if err != nil {
		l.out.refusal = fmt.Errorf("tick %d: %w", f.tick, err)
	}
}

func (l *Link) publish(f *frame, as form) error {
	return l.published(f, as, l.conn.Publish(f.in(as, l.stream)))
}

// published follows an attempt to publish. Fields may pass a limit that their
// snapshot keeps to, so those get a second attempt.
func (l *Link) published(f *frame, as form, err error) error {
	switch {
	case err != nil && as == formSplit:
		return l.publish(f, formWhole)
	case err != nil && l.out.withdrawn && l.out.newest != nil && l.out.newest != f:
		// The frame that this one was to replace must still arrive.
		return errors.Join(err, l.publish(l.out.newest, min(l.bestForm(), formWhole)))
	case err != nil:
		return err
	case as == formSplit:
		l.stats.SentSplit++
	default:
		l.stats.SentWhole++
	}
	l.out.newest = f
	l.out.form = as
	l.out.withdrawn = false
	return nil
}

// handleReport follows the peer's plugin, and repeats a newest snapshot that the peer's game did not get.
func (l *Link) handleReport(r report) {
	out := &l.out
	// A peer that has restarted counts afresh, and may reach the same number.
	lost := (r.down || r.losses != out.peer.losses) && out.form == formSplit
	if l.paired() && r.down != out.peer.down {
		l.host.options.Logger.Debug("the peer's plugin changed state", "stream", l.stream, "in_use", !r.down)
	}
	out.peer = r
	l.withdraw()
	as := min(l.bestForm(), formWhole)
	wrongStream := (out.form == formPlain) != (as == formPlain)
	if f := out.newest; f != nil && (lost || wrongStream) {
		l.keepRefusal(f, l.publish(f, as))
	}
}
