package netconn

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/internal/streamwire"
	"github.com/tickdelta/tickdelta/transport"
)

// Streams opens a [deltamw.Conn] on a connection that came from [Server], [Client] or
// [Listen]. The Conn's packets travel beside the game's own bytes, so a game can use Publish
// and Rooms without a second connection. Each end calls Streams once, and the two calls must
// come within Limits.Silence of each other. From then on only the game's own timeouts apply,
// as under Config.Watched.
//
// On a server, Streams waits for the client's first bytes, and returns [ErrPlainPeer] if the
// client does not have tickdelta. The game must go on reading wrapped: once 64 KiB wait
// there unread, the Conn's packets are held up too. Closing wrapped closes the Conn.
func Streams(ctx context.Context, wrapped net.Conn, config deltamw.Config) (*deltamw.Conn, error) {
	c, ok := wrapped.(*conn)
	if !ok {
		return nil, fmt.Errorf("netconn: a %T is not from Server, Client or Listen", wrapped)
	}
	select {
	case <-c.greeted:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if c.closed.Load() {
		return nil, closedError(c, "open")
	}
	if !c.upgraded {
		return nil, ErrPlainPeer
	}
	// The streams cannot be opened again, so they must outlast any pause that the game's connection does.
	config.Watched = true
	return c.side.open(c.tap.Observe(config))
}

// sideChannel is the [transport.Channel] whose packets travel between the game's blocks.
type sideChannel struct {
	out     *outbox
	remote  net.Addr
	packets chan []byte
	// ended is cancelled with the reason why no more packets come.
	ended context.Context
	end   context.CancelCauseFunc

	mu      sync.Mutex
	streams *deltamw.Conn
}

func newSideChannel(out *outbox, remote net.Addr) *sideChannel {
	s := &sideChannel{out: out, remote: remote, packets: make(chan []byte, 4)}
	s.ended, s.end = context.WithCancelCause(context.Background())
	return s
}

func (s *sideChannel) open(config deltamw.Config) (*deltamw.Conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.streams != nil {
		return nil, errors.New("netconn: Streams was called twice on one connection")
	}
	if s.ended.Err() != nil {
		return nil, s.err()
	}
	var err error
	s.streams, err = deltamw.Wrap(s, config)
	return s.streams, err
}

func (s *sideChannel) opened() *deltamw.Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.streams
}

// deliver drops what comes before open. That can only be a hello, which is repeated.
func (s *sideChannel) deliver(packet []byte) {
	if s.opened() == nil {
		return
	}
	select {
	case s.packets <- bytes.Clone(packet):
	case <-s.ended.Done():
	}
}

// closeStreams lets the deltamw.Conn say farewell, and keeps another from opening.
func (s *sideChannel) closeStreams() {
	s.mu.Lock()
	streams := s.streams
	if streams == nil {
		s.end(net.ErrClosed)
	}
	s.mu.Unlock()
	if streams != nil {
		streams.Close()
	}
}

func (s *sideChannel) err() error {
	return fmt.Errorf("%w: %w", transport.ErrClosed, context.Cause(s.ended))
}

func (s *sideChannel) Limits() transport.Limits {
	return transport.Limits{Reliable: streamwire.MaxPacket}
}

func (s *sideChannel) Send(lane transport.Lane, packet []byte) error {
	if err := s.Limits().Check(lane, len(packet)); err != nil {
		return err
	}
	return s.out.offer(packet)
}

func (s *sideChannel) Writable() <-chan struct{} { return s.out.writable }

func (s *sideChannel) Receive(ctx context.Context, dst []byte) ([]byte, transport.Lane, error) {
	select {
	case packet := <-s.packets:
		return append(dst, packet...), transport.Reliable, nil
	case <-ctx.Done():
		return dst, transport.Reliable, ctx.Err()
	case <-s.ended.Done():
	}
	select {
	case packet := <-s.packets:
		return append(dst, packet...), transport.Reliable, nil
	default:
		return dst, transport.Reliable, s.err()
	}
}

func (s *sideChannel) RemoteAddr() net.Addr { return s.remote }

// Close leaves the game's connection open.
func (s *sideChannel) Close() error {
	s.end(net.ErrClosed)
	return nil
}
