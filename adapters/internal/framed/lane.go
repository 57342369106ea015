package framed

import (
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/tickdelta/tickdelta/adapters/internal/mailbox"
	"github.com/tickdelta/tickdelta/internal/waitgroup"
	"github.com/tickdelta/tickdelta/transport"
)

const (
	// queueBytes may wait behind the write in progress, which absorbs one tick's
	// burst of messages.
	queueBytes = 16 << 10
	// stallTime, about a tick, is how long a write may block before the link
	// counts as slow. Then one message may wait: 16 KiB of small ones would be
	// seconds of delay.
	stallTime = 20 * time.Millisecond
	// linger is how long Close waits for the peer to answer its goodbye.
	linger = 500 * time.Millisecond
)

// Lane moves messages between a stream and a mailbox. One goroutine reads;
// another exists only while there is something to write.
type Lane struct {
	stream    io.WriteCloser
	next      func() ([]byte, error)
	box       *mailbox.Box
	workers   waitgroup.Group
	closeOnce sync.Once

	mu         sync.Mutex
	frames     frameWriter
	queue      []byte // frames that wait for the writer
	spare      []byte
	writing    bool
	writeStart time.Time
	refused    bool  // a Send awaits Writable
	err        error // why nothing more can be sent
}

// Start takes over stream, whose Close must wake its Read and Write.
func Start(stream io.ReadWriteCloser, box *mailbox.Box) *Lane {
	return start(stream, newFrameReader(stream).next, box)
}

func start(stream io.WriteCloser, next func() ([]byte, error), box *mailbox.Box) *Lane {
	l := &Lane{stream: stream, next: next, box: box}
	l.workers.Go(l.read)
	return l
}

// Send queues msg, which has 1 to MaxMessage bytes.
func (l *Lane) Send(msg []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.box.Err(); err != nil {
		return err
	}
	if l.err != nil {
		return l.err
	}
	stalled := len(l.queue) > 0 && !l.writeStart.IsZero() && time.Since(l.writeStart) > stallTime
	if stalled || len(l.queue) >= queueBytes {
		l.refused = true
		return l.box.Busy()
	}
	l.enqueue(msg)
	return nil
}

// UseShortFrames implements [transport.ShortFramer].
func (l *Lane) UseShortFrames() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.frames.short = true
}

func (l *Lane) enqueue(msg []byte) {
	l.queue = l.frames.append(l.queue, msg)
	if !l.writing {
		l.writing = true
		l.workers.Go(l.write)
	}
}

func (l *Lane) write() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.queue) > 0 {
		batch := l.queue
		l.queue, l.spare, l.writeStart = l.spare[:0], nil, time.Now()
		if l.refused {
			l.refused = false
			l.box.WakeSender()
		}
		l.mu.Unlock()
		_, err := l.stream.Write(batch)
		l.mu.Lock()
		if cap(batch) <= queueBytes {
			l.spare = batch
		}
		if err != nil {
			l.writeFailed(err)
		}
	}
	l.writing, l.writeStart = false, time.Time{}
}

// writeFailed leaves it to the reader to end the channel, after the messages
// that have arrived. The deadline is for streams whose reads never fail.
func (l *Lane) writeFailed(err error) {
	l.err, l.queue = mailbox.Broken(err), nil
	l.box.WakeSender()
	if conn, ok := l.stream.(net.Conn); ok {
		_ = conn.SetReadDeadline(time.Now().Add(linger))
	}
}

func (l *Lane) read() {
	for {
		l.box.WaitForRoom()
		msg, err := l.next()
		if err != nil {
			l.readEnded(err)
			return
		}
		l.box.Put(transport.Reliable, msg)
	}
}

func (l *Lane) readEnded(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var netErr net.Error
	switch {
	case errors.Is(err, io.EOF):
		l.box.End(mailbox.ErrClosedByPeer)
		l.queue = l.queue[:0]
		l.sayGoodbye()
	case l.err != nil && errors.As(err, &netErr) && netErr.Timeout():
		l.box.End(l.err)
	default:
		l.box.End(mailbox.Broken(err))
		l.err = l.box.Err()
	}
}

func (l *Lane) sayGoodbye() {
	if l.err == nil {
		l.err = l.box.Err()
		l.enqueue(nil)
	}
}

// Close ends the mailbox and the stream. KCP and QUIC drop what they have not
// delivered when they close, so it first says goodbye and waits a while for the
// peer's, which proves that everything has arrived.
func (l *Lane) Close() {
	l.closeOnce.Do(func() {
		l.mu.Lock()
		l.box.Close()
		l.sayGoodbye()
		l.mu.Unlock()

		closeStream := sync.OnceFunc(func() { _ = l.stream.Close() }) // nothing is left to save
		defer time.AfterFunc(linger, closeStream).Stop()
		l.workers.Wait()
		closeStream()
	})
}
