package netconn

import (
	"bytes"
	"errors"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/internal/streamwire"
)

// errReadDirectly says that the peer is an old client, whose bytes need no inbox from here on.
var errReadDirectly = errors.New("read the connection underneath")

// inbox holds the peer's writes for Read. When it is full its filler waits, and
// so the connection underneath holds the peer back.
type inbox struct {
	conn net.Conn
	// turn lets one Read at a time wait.
	turn sync.Mutex

	monitor
	bytes bytes.Buffer
	// sizes is what is left of each of the peer's writes, from sizes[first] on.
	sizes []int
	first int
	// err follows the bytes.
	err error

	// forwards says that the game's deadline reaches the connection underneath, as an
	// old client's reads need. Until then only the filler touches that one's deadline:
	// it would spoil a TLS handshake for good, and old versions of kcp-go read it without a lock.
	forwards bool
	// cleared says that a deadline from before the wrapping is gone, so a timeout has another cause.
	cleared bool
	// hasDeadline says that the game has set one since, if only to none.
	hasDeadline bool
	// timeout is one from underneath, which stops the filler until the game has seen it.
	timeout error
}

func newInbox(conn net.Conn) *inbox {
	b := &inbox{conn: conn}
	b.init()
	return b
}

func (b *inbox) read(p []byte) (int, error) {
	b.turn.Lock()
	defer b.turn.Unlock()
	b.Lock()
	defer b.Unlock()
	for {
		empty := b.bytes.Len() == 0
		switch {
		case empty && b.err != nil:
			return 0, b.err
		case b.expired():
			return 0, opError(b.conn, "read", os.ErrDeadlineExceeded)
		case len(p) == 0:
			return 0, nil
		case !empty:
			return b.take(p), nil
		case b.timeout != nil:
			err := b.timeout
			b.timeout = nil
			b.changed.Broadcast()
			return 0, err
		}
		b.waitWithDeadline()
	}
}

// take copies from the oldest write, and never from two.
func (b *inbox) take(p []byte) int {
	if b.full() {
		b.changed.Broadcast()
	}
	n := copy(p, b.bytes.Next(min(len(p), b.sizes[b.first])))
	b.sizes[b.first] -= n
	if b.sizes[b.first] == 0 {
		b.first++
	}
	if b.first > len(b.sizes)/2 {
		b.sizes = append(b.sizes[:0], b.sizes[b.first:]...)
		b.first = 0
	}
	return n
}

func (b *inbox) full() bool {
	return b.bytes.Len() >= streamwire.MaxBlock || len(b.sizes)-b.first >= codec.MaxEntries
}

// put adds a copy of one of the peer's writes. After the end it discards them.
func (b *inbox) put(write []byte) {
	b.Lock()
	defer b.Unlock()
	for b.full() && b.err == nil {
		b.changed.Wait()
	}
	if b.err != nil || len(write) == 0 {
		return
	}
	b.bytes.Write(write)
	b.sizes = append(b.sizes, len(write))
	b.changed.Broadcast()
}

// end sets what Read returns once it has taken all bytes.
func (b *inbox) end(err error) {
	b.Lock()
	defer b.Unlock()
	if b.err == nil {
		b.err = err
	}
	b.changed.Broadcast()
}

// close sets what Read returns from now on.
func (b *inbox) close(err error) {
	b.Lock()
	defer b.Unlock()
	b.err = err
	b.bytes = bytes.Buffer{}
	b.changed.Broadcast()
}

func (b *inbox) setDeadline(t time.Time) error {
	b.Lock()
	defer b.Unlock()
	b.moveDeadline(t)
	b.hasDeadline = true
	b.timeout = nil
	if !b.forwards {
		return nil
	}
	return b.conn.SetReadDeadline(t)
}

// forwardDeadline puts the game's deadline on the connection underneath, once the filler is done with that.
func (b *inbox) forwardDeadline() {
	b.Lock()
	defer b.Unlock()
	b.forwards = true
	b.applyDeadline()
}

// applyDeadline leaves alone one that the game set before it wrapped the connection, until it sets another.
func (b *inbox) applyDeadline() {
	if !b.hasDeadline {
		return
	}
	var deadline time.Time
	if b.forwards {
		deadline = b.deadline
	}
	// A connection that refuses this has ended or has no deadlines.
	_ = b.conn.SetReadDeadline(deadline)
}

// Read reads the connection underneath for the filler. A timeout is for the game
// to see, and does not end the stream.
func (b *inbox) Read(p []byte) (int, error) {
	for {
		n, err := b.conn.Read(p)
		switch {
		case !isTimeout(err):
			return n, err
		case n > 0:
			return n, nil
		case !b.reportTimeout(err):
			return 0, err
		}
	}
}

// reportTimeout waits until reading is worth another try, and reports whether it is.
func (b *inbox) reportTimeout(err error) bool {
	b.Lock()
	defer b.Unlock()
	if b.hasDeadline && !b.cleared {
		b.applyDeadline()
		b.cleared = true
	} else {
		b.timeout = err
		b.changed.Broadcast()
	}
	for b.timeout != nil && b.err == nil {
		b.changed.Wait()
	}
	return b.err == nil
}

func isTimeout(err error) bool {
	// A peer that TCP or QUIC has given up on is a timeout too, but one that no deadline cures.
	if errors.Is(err, syscall.ETIMEDOUT) || errors.Is(err, net.ErrClosed) {
		return false
	}
	var timeout interface{ Timeout() bool }
	if errors.As(err, &timeout) {
		return timeout.Timeout()
	}
	// This is all that old versions of kcp-go say.
	return err != nil && err.Error() == "timeout"
}
