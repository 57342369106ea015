package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/budget"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/transport"
)

const (
	matchPlayers = 200
	sightRadius  = 300
	viewBytes    = 40
)

// server belongs to the goroutine of the game's loop.
type server struct {
	room    deltamw.Room
	seats   map[deltamw.Member]*seat
	joined  uint64
	game    *game
	builder *schema.Builder
	world   schema.World
	score   []byte
}

type seat struct {
	conn   *deltamw.Conn
	viewer schema.Viewer
	budget *budget.Budget
}

func serve(ctx context.Context, listener transport.Listener) error {
	s := &server{seats: map[deltamw.Member]*seat{}, game: newGame(), builder: schema.NewBuilder(gameSchema)}
	defer func() {
		for _, seat := range s.seats {
			seat.conn.Close()
		}
	}()
	arrivals := make(chan transport.Channel)
	go accept(ctx, listener, arrivals)
	ticker := time.NewTicker(time.Second / tickRate)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case channel := <-arrivals:
			if err := s.admit(channel); err != nil {
				log.Printf("%v: %v", channel.RemoteAddr(), err)
			}
		case <-ticker.C:
			if err := s.tick(); err != nil {
				return err
			}
		}
	}
}

func accept(ctx context.Context, listener transport.Listener, arrivals chan<- transport.Channel) {
	for channel, err := listener.Accept(ctx); err == nil; channel, err = listener.Accept(ctx) {
		select {
		case arrivals <- channel:
		case <-ctx.Done():
			channel.Close()
		}
	}
}

func (s *server) admit(channel transport.Channel) error {
	conn, err := deltamw.Wrap(channel, config)
	if err != nil {
		return errors.Join(err, channel.Close())
	}
	player := 1 + s.joined%matchPlayers
	s.joined++
	away := func(e *schema.WorldEntity) float64 { return distance(s.game.place(e.ID), s.game.place(player)) }
	seat := &seat{conn: conn, budget: budget.New(gameSchema, viewBytes)}
	seat.viewer = schema.Viewer{
		Client: player,
		Sees:   func(e *schema.WorldEntity) bool { return away(e) < sightRadius },
	}
	seat.budget.Priority = func(e *schema.WorldEntity) float64 {
		if e.Owner == player {
			return budget.Always
		}
		return sightRadius / (30 + away(e))
	}
	s.seats[conn] = seat
	return s.room.Join(conn)
}

func (s *server) tick() error {
	// The Room drops a connection that has ended. The seat is the game's to drop.
	for member, seat := range s.seats {
		if member.Err() != nil {
			delete(s.seats, member)
			go seat.conn.Close()
		}
	}
	if err := s.step(); err != nil {
		return err
	}
	tick := s.game.tick
	s.dismiss(s.room.Publish(scoreStream, tick, s.score))
	// This runs on all cores. It reads the server, and changes only the member's own seat.
	s.dismiss(s.room.PublishEach(viewStream, tick, func(dst []byte, member deltamw.Member) ([]byte, error) {
		seat := s.seats[member]
		return seat.budget.AppendView(dst, &s.world, &seat.viewer, tick, member.Progress(viewStream)), nil
	}))
	return nil
}

// step advances the game, and builds the one world from which all views are cut.
func (s *server) step() error {
	s.game.step()
	s.score = fmt.Appendf(s.score[:0], "red %d, blue %d", s.game.score[0], s.game.score[1])
	s.game.addTo(s.builder)
	return s.builder.FinishWorld(&s.world)
}

// dismiss closes the clients that refused a snapshot, as one with too small a limit would.
func (s *server) dismiss(err error) {
	if err == nil {
		return
	}
	log.Print(err)
	if failure, ok := errors.AsType[*deltamw.RoomError](err); ok {
		for member := range failure.Failed {
			s.room.Leave(member)
			go s.seats[member].conn.Close()
		}
	}
}
