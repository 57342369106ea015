package websocket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	ws "github.com/coder/websocket"

	"github.com/tickdelta/tickdelta/adapters/internal/framed"
	"github.com/tickdelta/tickdelta/adapters/internal/mailbox"
)

const (
	// fragmentSize cuts a large message, so that a ping need not wait for all of it.
	fragmentSize = 16 << 10
	// keptBuffer is the most memory that the reader holds on to.
	keptBuffer = 4 << 10
	// pingsPerTimeout leaves most of the timeout for the answer.
	pingsPerTimeout = 4
)

// socket is a WebSocket as a [framed.MessageConn], with a watch on its peer.
type socket struct {
	conn    *ws.Conn
	raw     net.Conn // nil if the game has made the connection
	box     *mailbox.Box
	timeout time.Duration
	born    time.Time
	buffer  []byte

	// life ends with the connection.
	life    context.Context
	endLife context.CancelFunc
	watcher sync.WaitGroup

	heard          atomic.Int64 // the time since born
	reading        atomic.Bool  // false while the mailbox is full
	writing        atomic.Bool
	sent, received atomic.Uint64
}

func newSocket(timeout time.Duration) *socket {
	return &socket{box: mailbox.New(), timeout: timeout, born: time.Now()}
}

func (s *socket) open(conn *ws.Conn, raw net.Conn, remote net.Addr, request *http.Request) *Channel {
	s.conn, s.raw = conn, raw
	s.life, s.endLife = context.WithCancel(context.Background())
	conn.SetReadLimit(framed.MaxMessage)
	framed.ShortenQueue(raw)
	s.hear()
	s.watcher.Go(s.watch)
	return &Channel{socket: s, lane: framed.StartMessages(s, s.box), remote: remote, request: request}
}

func (s *socket) hear() { s.heard.Store(int64(time.Since(s.born))) }

func (s *socket) silence() time.Duration { return time.Since(s.born) - time.Duration(s.heard.Load()) }

// pinged reports whether to send a pong. A message on its way says as much, and
// the library ends a connection whose pong has waited 5 s behind one.
func (s *socket) pinged(context.Context, []byte) bool {
	s.hear()
	return !s.writing.Load()
}

// watch pings a silent peer, and ends the connection if it stays silent.
func (s *socket) watch() {
	gap := s.timeout / pingsPerTimeout
	for wait := gap; ; {
		select {
		case <-time.After(wait):
		case <-s.life.Done():
			return
		}
		// What we do not read cannot be heard. The pings go on, for the peer's sake.
		held := !s.reading.Load()
		if held {
			s.hear()
		}
		switch silence := s.silence(); {
		case silence >= s.timeout:
			s.box.End(mailbox.TimedOut(s.timeout))
			_ = s.Close()
			return
		case held || silence >= gap:
			s.watcher.Go(s.ping)
			wait = min(gap, s.timeout-silence)
		default:
			wait = gap - silence
		}
	}
}

func (s *socket) ping() {
	ctx, cancel := context.WithTimeout(s.life, s.timeout)
	defer cancel()
	if err := s.conn.Ping(ctx); err == nil {
		s.hear()
	}
}

func (s *socket) ReadMessage() ([]byte, error) {
	s.reading.Store(true)
	defer s.reading.Store(false)
	for {
		msg, err := s.read()
		if err != nil {
			s.endLife()
			return nil, s.readFailed(err)
		}
		if len(msg) > 0 {
			s.received.Add(uint64(len(msg)))
			return msg, nil
		}
		s.box.CountMalformed()
	}
}

// read takes each piece of a message for a sign of life, since on a slow link
// the whole may take longer than the timeout.
func (s *socket) read() ([]byte, error) {
	_, reader, err := s.conn.Reader(context.Background())
	msg := s.buffer[:0]
	for err == nil {
		s.hear()
		msg = slices.Grow(msg, 512)
		var n int
		n, err = reader.Read(msg[len(msg):min(cap(msg), len(msg)+fragmentSize)])
		msg = msg[:len(msg)+n]
		// The library wraps the EOF of a connection that was cut. Only a bare one ends a message.
		if err == io.EOF { //nolint:errorlint // see above
			if cap(msg) <= keptBuffer {
				s.buffer = msg
			}
			return msg, nil
		}
	}
	return nil, err
}

// readFailed returns io.EOF for an orderly end only.
func (s *socket) readFailed(err error) error {
	// After a broken rule, the library has told the peer but may have kept the connection.
	defer s.Close()
	switch status := ws.CloseStatus(err); {
	case status == ws.StatusNormalClosure, status == ws.StatusGoingAway, status == ws.StatusNoStatusRcvd:
		return io.EOF
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the connection was cut without a goodbye: %w", io.ErrUnexpectedEOF)
	}
	return err
}

func (s *socket) WriteMessage(msg []byte) error {
	s.writing.Store(true)
	defer s.writing.Store(false)
	s.sent.Add(uint64(len(msg)))
	if len(msg) <= fragmentSize {
		return s.conn.Write(context.Background(), ws.MessageBinary, msg)
	}
	writer, err := s.conn.Writer(context.Background(), ws.MessageBinary)
	if err != nil {
		return err
	}
	for fragment := range slices.Chunk(msg, fragmentSize) {
		if _, err := writer.Write(fragment); err != nil {
			return err
		}
	}
	return writer.Close()
}

func (s *socket) SayGoodbye() error { return s.conn.Close(ws.StatusNormalClosure, "") }

// Close starts at the bottom, because the library's closing waits for a goodbye
// that is under way, and that of TLS for its alert.
func (s *socket) Close() error {
	s.endLife()
	if s.raw != nil {
		_ = framed.Innermost(s.raw).Close()
	}
	return s.conn.CloseNow()
}
