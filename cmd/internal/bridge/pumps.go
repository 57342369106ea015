package bridge

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/game"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/link"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
	"github.com/tickdelta/tickdelta/deltamw"
)

// The goroutines of a session. Each waits only for its own player's
// connections, so a slow game or link holds back nobody else.

// memoryPause is how soon a message is tried again while memory is short. Nothing tells when other players free some.
const memoryPause = 10 * time.Millisecond

var errGameClosed = errors.New("the game closed the connection")

// fromGame carries the game's messages to the link.
func (s *session) fromGame() {
	for {
		m, err := s.game.Read()
		if err != nil || s.over.Err() != nil || s.conn.Err() != nil {
			s.outflow.flush()
			if s.over.Err() == nil && s.conn.Err() == nil {
				s.gameEnded(err)
			}
			return
		}
		if m.Misfit != nil {
			s.node.metrics.misfits.Inc()
			s.node.warnSparingly(s.log, "misfit", "the rest of this session passes without framing or rules; check the length- settings", "reason", m.Misfit.Error())
		}
		s.traffic.messages.Add(1)
		s.traffic.gameSent.Add(uint64(len(m.Data)))
		s.outflow.add(m)
	}
}

// submitBurst waits while the link has no room, which passes its slowness on to the game.
func (s *session) submitBurst(burst []packed) {
	for len(burst) > 0 {
		var err error
		s.conn.Batch(func() { burst, err = s.submitAll(burst) })
		switch {
		case errors.Is(err, deltamw.ErrQueueFull):
			err = s.conn.SendContext(s.over, burst[0].Stream, burst[0].Bytes)
			if err == nil {
				burst = burst[1:]
			}
		case errors.Is(err, deltamw.ErrMemory):
			time.Sleep(memoryPause)
		}
		if errors.Is(err, deltamw.ErrMemory) && s.over.Err() == nil {
			continue
		}
		// If the link has closed, fromLink says why, after what had arrived.
		if err != nil && !errors.Is(err, deltamw.ErrClosed) {
			s.end(ending{cause: causeGameLost, reason: fmt.Errorf("cannot carry a message of the game: %w", err)})
		}
		if err != nil {
			return
		}
	}
}

// submitAll never waits. It returns the messages from the first that was refused.
func (s *session) submitAll(burst []packed) (rest []packed, err error) {
	muxed := s.muxed.Load()
	if s.mayGoBare {
		muxed.Cork()
		defer muxed.Uncork()
	}
	for i, m := range burst {
		bare := s.mayGoBare && muxed.Offer(m.Bytes)
		if bare {
			continue
		}
		if err := s.submit(m); err != nil {
			return burst[i:], err
		}
	}
	return nil, nil
}

func (s *session) submit(m packed) error {
	if plugin := s.plugins.of(m.Stream); plugin != nil {
		return plugin.PublishWithHeader(m.Tick, m.Bytes, m.headerSize)
	}
	err := tunnel.Submit(s.conn, m.Message)
	if m.Delivery == deltamw.Arrival && (errors.Is(err, deltamw.ErrMemory) || errors.Is(err, deltamw.ErrQueueFull)) {
		return nil // a lost datagram, which deltamw has counted
	}
	return err
}

func (s *session) gameEnded(err error) {
	if left, ok := errors.AsType[*game.LeftError](err); ok {
		s.end(ending{cause: causeGame, reason: err, data: left.Data})
	} else if !errors.Is(err, io.EOF) {
		s.end(ending{cause: causeGameLost, reason: fmt.Errorf("the connection to the game at %v broke: %w", s.game.RemoteAddr(), err)})
	} else if s.notify(s.over, link.Notice{Type: link.NoticeEOF}) == nil {
		s.halfDone()
	}
}

func (s *session) halfDone() {
	if s.halves.Add(1) == 2 {
		s.end(ending{cause: causeGame, reason: errGameClosed})
	}
}

// notify sends a notice behind all earlier messages, snapshots included.
func (s *session) notify(ctx context.Context, notice link.Notice) error {
	if s.hasRules {
		if err := s.plugins.settle(ctx); err != nil {
			return err
		}
		if err := s.conn.Flush(ctx); err != nil {
			return err
		}
	}
	return s.conn.SendContext(ctx, tunnel.ControlStream, link.Encode(notice))
}

// fromLink carries the link's messages to the game. It goes on taking them
// after the session has ended, since the other end's goodbye waits for that.
func (s *session) fromLink() {
	for {
		in, err := s.conn.Receive(context.Background())
		switch {
		case errors.Is(err, deltamw.ErrDetached):
			// The client dials again.
		case err != nil:
			s.end(s.linkLost(err))
			return
		case s.over.Err() == nil:
			if err := s.handle(in); err != nil {
				s.end(s.linkLost(err))
			}
		}
	}
}

// fromPlugins carries the snapshots that a plugin has joined to the game.
func (s *session) fromPlugins() {
	for {
		select {
		case <-s.over.Done():
			return
		case <-s.plugins.joined:
		}
		s.delivering.Lock()
		err := s.unpackJoined()
		s.delivering.Unlock()
		if err != nil {
			s.end(s.linkLost(err))
		}
	}
}

// deliverBare gives the game a datagram that has come around deltamw.
func (s *session) deliverBare(datagram []byte) {
	s.delivering.Lock()
	defer s.delivering.Unlock()
	if s.over.Err() == nil && s.protocol == tunnel.UDP {
		s.write([]tunnel.Message{{Data: datagram}})
	}
}

func (s *session) handle(in deltamw.Message) error {
	s.delivering.Lock()
	defer s.delivering.Unlock()
	if in.Stream == tunnel.ControlStream {
		return s.handleNotice(in.Bytes)
	}
	if s.hasRules && tunnel.ServerOnly(in.Stream) {
		// All players share a rule's plugin, which one bad snapshot would set aside.
		return fmt.Errorf("%w: only the server sends on stream %d", tunnel.ErrMalformed, in.Stream)
	}
	if plugin := s.plugins.of(in.Stream); plugin != nil && plugin.Handle(in) {
		return s.unpackJoined()
	}
	return s.unpack(in)
}

func (s *session) unpackJoined() error {
	for _, in := range s.plugins.take() {
		if err := s.unpack(in); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) unpack(in deltamw.Message) error {
	ready, err := s.unpacker.Unpack(in)
	s.write(ready)
	if stats := s.unpacker.Stats(); stats != s.counted {
		s.node.metrics.dropped.WithLabelValues("late").Add(float64(stats.Late - s.counted.Late))
		s.node.metrics.dropped.WithLabelValues("overflow").Add(float64(stats.Overflowed - s.counted.Overflowed))
		s.counted = stats
	}
	return err
}

func (s *session) handleNotice(b []byte) error {
	notice, err := link.Decode[link.Notice](b)
	if err != nil || notice.Type != link.NoticeEOF && notice.Type != link.NoticeClose {
		return err
	}
	// Nothing more will come, so whatever still waits goes first.
	if err := errors.Join(s.plugins.settle(s.over), s.unpackJoined()); err != nil {
		return err
	}
	s.write(s.unpacker.Drain())
	if notice.Type == link.NoticeEOF {
		s.game.CloseWrite()
		s.stopWriting()
		return nil
	}
	cause := causePeer
	if notice.Query && s.protocol == tunnel.UDP {
		cause = causeQuery
	}
	s.end(ending{cause: cause, reason: fmt.Errorf("at the other end, %.300s", notice.Reason), data: notice.Data, byPeer: true})
	return nil
}

func (s *session) write(messages []tunnel.Message) {
	for _, m := range messages {
		if s.writeDone {
			return
		}
		s.traffic.messages.Add(1)
		s.traffic.gameReceived.Add(uint64(len(m.Data)))
		s.outflow.interrupt()
		if err := s.game.Write(m); errors.Is(err, game.ErrUndeliverable) {
			s.node.metrics.dropped.WithLabelValues("undeliverable").Inc()
			s.log.Debug("message dropped", "reason", err.Error())
		} else if err != nil {
			// What the game sent before it went is still to be carried. fromGame finds the reason behind that.
			s.stopWriting()
		}
	}
}

func (s *session) stopWriting() {
	if !s.writeDone {
		s.writeDone = true
		s.halfDone()
	}
}
