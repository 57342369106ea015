package session

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickdelta/tickdelta/internal/waitgroup"
	"github.com/tickdelta/tickdelta/transport"
)

// link is a channel after its greeting. It keeps this package's messages from the
// Conn, and ends when the peer is silent.
type link struct {
	transport.Channel
	tag tag
	// greeting and answer are what a server has seen and said, in case the client repeats itself.
	greeting, answer []byte
	// early is a packet that was read before the Conn had the link.
	early     []byte
	earlyLane transport.Lane

	// alive is cancelled with the reason why the link has ended.
	alive context.Context
	end   context.CancelCauseFunc
	// heard says that the peer has sent more than its answer.
	heard atomic.Bool

	timeout time.Duration
	started time.Time
	// waitingSince counts from started, and is negative while nobody is receiving.
	waitingSince atomic.Int64
	workers      *waitgroup.Group
	closeOnce    sync.Once

	mu       sync.Mutex
	watchdog *time.Timer
}

func newLink(channel transport.Channel, tag tag) *link {
	l := &link{Channel: channel, tag: tag}
	l.alive, l.end = context.WithCancelCause(context.Background())
	return l
}

func (l *link) start(timeout time.Duration, workers *waitgroup.Group) {
	l.timeout = timeout
	l.started = time.Now()
	l.workers = workers
	l.mu.Lock()
	defer l.mu.Unlock()
	l.watchdog = time.AfterFunc(l.probeAfter(), l.watch)
}

// With the default timeout, probes begin just after a keep-alive is overdue, and there are five.
func (l *link) probeAfter() time.Duration { return l.timeout * 6 / 10 }
func (l *link) probeEvery() time.Duration { return l.timeout / 12 }

func (l *link) watch() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.alive.Err() != nil {
		return
	}
	switch silence := l.silence(); {
	case silence >= l.timeout:
		l.end(fmt.Errorf("the peer was silent for %v", silence.Round(time.Millisecond)))
	case silence >= l.probeAfter():
		l.tell(probeLane(l.Channel), l.tag.message(kindProbe))
		l.watchdog.Reset(min(l.probeEvery(), l.timeout-silence))
	default:
		l.watchdog.Reset(l.probeAfter() - silence)
	}
}

// silence leaves out the time that the game has kept the Conn from reading.
func (l *link) silence() time.Duration {
	since := l.waitingSince.Load()
	if since < 0 {
		return 0
	}
	return time.Since(l.started) - time.Duration(since)
}

// tell sends a message that will be repeated if need be. A failed channel shows in Receive.
func (l *link) tell(lane transport.Lane, message []byte) { _ = l.Send(lane, message) }

func (l *link) Receive(ctx context.Context, dst []byte) ([]byte, transport.Lane, error) {
	if early := l.early; early != nil {
		l.early = nil
		return append(dst, early...), l.earlyLane, nil
	}
	until := l.alive
	if ctx.Done() != nil {
		either, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(l.alive, cancel)()
		until = either
	}
	defer l.waitingSince.Store(-1)
	for {
		l.waitingSince.Store(int64(time.Since(l.started)))
		message, lane, err := l.Channel.Receive(until, dst)
		if err != nil {
			return dst, lane, l.failed(ctx, err)
		}
		if handled := l.handle(message[len(dst):]); !handled {
			l.heard.Store(true)
			return message, lane, nil
		}
	}
}

func (l *link) failed(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	l.end(err)
	cause := context.Cause(l.alive)
	if errors.Is(cause, transport.ErrClosed) {
		return cause
	}
	return fmt.Errorf("%w: %w", transport.ErrClosed, cause)
}

// handle reports whether a message is this package's, and answers it if so.
func (l *link) handle(message []byte) bool {
	if l.greeting != nil && bytes.Equal(message, l.greeting) {
		l.tell(greetingLane(l.Channel), l.answer)
		return true
	}
	rest, tagged := bytes.CutPrefix(message, l.tag[:])
	if tagged && len(rest) > 0 && kind(rest[0]) == kindProbe {
		l.tell(probeLane(l.Channel), l.tag.message(kindAlive))
	}
	return tagged
}

// forConn returns the link as a [transport.ShortFramer] only if its channel is one, because
// the Conn then tells its peer that short frames can be read here.
func (l *link) forConn() transport.Channel {
	if framer, ok := l.Channel.(transport.ShortFramer); ok {
		return framingLink{l, framer}
	}
	return l
}

type framingLink struct {
	*link
	transport.ShortFramer
}

// Close does not wait for a broken channel, whose lingering would hold up the next.
func (l *link) Close() error {
	l.closeOnce.Do(func() {
		broken := l.alive.Err() != nil
		l.mu.Lock()
		l.end(net.ErrClosed)
		l.watchdog.Stop()
		l.mu.Unlock()
		if broken {
			l.workers.Go(func() { l.Channel.Close() })
		} else {
			l.Channel.Close()
		}
	})
	return nil
}
