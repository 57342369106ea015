package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/budget"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/demoworld"
	"github.com/tickdelta/tickdelta/transport"
)

const (
	matchPlayers = 200
	sightRadius  = 300
	viewBytes    = 150
)

var (
	matchType  = demoworld.Schema().TypeIndex("Match")
	playerType = demoworld.Schema().TypeIndex("Player")
	scoreField = demoworld.Schema().Types()[matchType].FieldIndex("Score")
)

// server belongs to the goroutine of the game's loop.
type server struct {
	room    deltamw.Room
	seats   map[deltamw.Member]*seat
	joined  uint64
	game    *demoworld.World
	builder *schema.Builder
	world   schema.World
	// places has each entity's position, by [schema.WorldEntity.Order].
	places []place
	// players has each player's position, by id.
	players [matchPlayers + 1]place
	score   []byte
}

type place struct{ x, y float64 }

type seat struct {
	conn   *deltamw.Conn
	viewer schema.Viewer
	budget *budget.Budget
}

func serve(ctx context.Context, listener transport.Listener) error {
	s := &server{seats: map[deltamw.Member]*seat{}, game: demoworld.New(1, matchPlayers), builder: schema.NewBuilder(demoworld.Schema())}
	defer func() {
		for _, seat := range s.seats {
			seat.conn.Close()
		}
	}()
	arrivals := make(chan transport.Channel)
	go accept(ctx, listener, arrivals)
	ticker := time.NewTicker(time.Second / demoworld.TickRate)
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
	distance := func(e *schema.WorldEntity) float64 {
		at, eye := s.places[e.Order], s.players[player]
		return math.Hypot(at.x-eye.x, at.y-eye.y)
	}
	seat := &seat{conn: conn, budget: budget.New(demoworld.Schema(), viewBytes)}
	seat.viewer = schema.Viewer{
		Client: player,
		Sees:   func(e *schema.WorldEntity) bool { return e.Type != matchType && distance(e) < sightRadius },
	}
	seat.budget.Priority = func(e *schema.WorldEntity) float64 {
		if e.Owner == player {
			return budget.Always
		}
		return sightRadius / (30 + distance(e))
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
	tick := s.game.Tick()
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
	s.game.Step()
	s.game.AddTo(s.builder)
	if err := s.builder.FinishWorld(&s.world); err != nil {
		return err
	}
	entities := s.world.Entities()
	s.places = append(s.places[:0], make([]place, len(entities))...)
	for _, e := range entities {
		if e.Type == matchType {
			score := e.Field(scoreField)
			s.score = fmt.Appendf(s.score[:0], "red %d, blue %d", score.At(0).Uint(), score.At(1).Uint())
			continue
		}
		// Every other type begins with its position.
		s.places[e.Order] = place{e.Field(0).At(0).Float64(), e.Field(0).At(1).Float64()}
		if e.Type == playerType {
			s.players[e.ID] = s.places[e.Order]
		}
	}
	return nil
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
