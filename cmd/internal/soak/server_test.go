package soak

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	kcpgo "github.com/xtaci/kcp-go/v5"

	"github.com/tickdelta/tickdelta/adapters/kcp"
	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/budget"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/demoworld"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
)

const (
	worldPlayers = 8
	viewBytes    = 35
	// Error correction gives a kcp-go session its unreliable lane.
	dataShards, parityShards = 10, 1
)

// server has clients of both dialects of KCP. Some get a common state, and some a budgeted view.
type server struct {
	*match
	sessions          *kcpgo.Listener
	kcp2k             *kcp.Listener
	watchers, viewers deltamw.Room
	// seats maps each Member to its *seat.
	seats   sync.Map
	ticks   atomic.Int64
	cancel  context.CancelFunc
	running sync.WaitGroup
}

type seat struct {
	viewer schema.Viewer
	budget *budget.Budget
	views  *ledger
}

func startServer(m *match) *server {
	ctx, cancel := context.WithCancel(context.Background())
	s := &server{
		match: m, cancel: cancel,
		sessions: testkit.Must(kcpgo.ListenWithOptions(loopback, nil, dataShards, parityShards)),
		kcp2k:    testkit.Must(kcp.Listen(loopback, kcp.Config{MaxPeersPerHost: 4096})),
	}
	// Every client's ack comes at once after a tick. The system's default also works.
	_ = s.sessions.SetReadBuffer(4 << 20)
	s.running.Go(func() {
		for session, err := s.sessions.AcceptKCP(); err == nil; session, err = s.sessions.AcceptKCP() {
			s.running.Go(func() { s.host(ctx, wrapSession(session)) })
		}
	})
	s.running.Go(func() {
		for channel, err := s.kcp2k.Accept(ctx); err == nil; channel, err = s.kcp2k.Accept(ctx) {
			s.running.Go(func() { s.host(ctx, channel) })
		}
	})
	s.running.Go(func() { s.play(ctx) })
	return s
}

func (s *server) stop() {
	s.cancel()
	if err := errors.Join(s.sessions.Close(), s.kcp2k.Close()); err != nil {
		s.t.Error(err)
	}
	s.running.Wait()
}

func (s *server) members() int { return s.watchers.Len() + s.viewers.Len() }

func wrapSession(session *kcpgo.UDPSession) transport.Channel {
	session.SetNoDelay(1, 10, 2, 1)
	session.SetWindowSize(256, 256)
	return kcp.Wrap(session)
}

// host never calls Leave, so the Room must notice by itself who is gone.
func (s *server) host(ctx context.Context, channel transport.Channel) {
	conn := testkit.Must(deltamw.Wrap(channel, config))
	name, err := conn.Receive(ctx)
	if views, known := s.views.Load(string(name.Bytes)); err == nil && known {
		room := &s.watchers
		if views := views.(*ledger); views != &s.common {
			viewer := schema.Viewer{Client: 1 + uint64(name.Bytes[len(name.Bytes)-1])%worldPlayers}
			s.seats.Store(conn, &seat{viewer, budget.New(demoworld.Schema(), viewBytes), views})
			defer s.seats.Delete(conn)
			room = &s.viewers
		}
		if err := room.Join(conn); err != nil && conn.Err() == nil {
			s.t.Error(err)
		}
		_, _ = conn.Receive(ctx) // Clients say nothing more, so this waits for the end.
	}
	conn.Close()
}

func (s *server) play(ctx context.Context) {
	game := demoworld.New(1, worldPlayers)
	builder := schema.NewBuilder(demoworld.Schema())
	var world schema.World
	var state []byte
	view := func(dst []byte, member deltamw.Member) ([]byte, error) {
		found, seated := s.seats.Load(member)
		if !seated {
			return nil, member.Err()
		}
		seat := found.(*seat)
		dst = seat.budget.AppendView(dst, &world, &seat.viewer, game.Tick(), member.Progress(viewStream))
		seat.views.note(game.Tick(), dst)
		return dst, nil
	}
	ticker := time.NewTicker(time.Second / demoworld.TickRate)
	defer ticker.Stop()
	for ; ctx.Err() == nil; <-ticker.C {
		game.Step()
		game.AddTo(builder)
		state = game.AppendBytes(state[:0])
		s.common.note(game.Tick(), state)
		if err := errors.Join(
			builder.FinishWorld(&world),
			s.watchers.Publish(commonStream, game.Tick(), state),
			s.viewers.PublishEach(viewStream, game.Tick(), view),
		); err != nil {
			s.t.Error(err)
			return
		}
		s.ticks.Add(1)
	}
}
