package main

import (
	"context"
	"encoding/binary"
	"errors"
	"log"
	"sync"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/fields"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/deltamw/session"
)

const (
	// worldStream carries the snapshots.
	worldStream = 1
	// welcomeStream tells a player the id of its ship, in 8 bytes.
	welcomeStream = 2
	// inputStream carries the point that a player flies to, as x and y in 2 bytes each.
	inputStream = 3
)

var config = deltamw.Config{StreamCodecs: map[deltamw.StreamID][]codec.Codec{worldStream: {fields.New(gameSchema)}}}

type server struct {
	room     deltamw.Room
	deflated *deflateMeter

	mu    sync.Mutex
	world *world
}

// run ticks until ctx ends.
func (s *server) run(ctx context.Context) error {
	builder := schema.NewBuilder(gameSchema)
	ticker := time.NewTicker(time.Second / tickRate)
	defer ticker.Stop()
	var state []byte
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		s.mu.Lock()
		s.world.step()
		s.world.addTo(builder)
		tick := s.world.tick
		s.mu.Unlock()

		var err error
		state, err = builder.Finish(state[:0])
		if err != nil {
			return err
		}
		if err := s.room.Publish(worldStream, tick, state); err != nil {
			log.Print(err)
		}
		if err := s.deflated.add(state); err != nil {
			return err
		}
	}
}

func (s *server) accept(ctx context.Context, listener *session.Listener) {
	for player, err := listener.Accept(ctx); err == nil; player, err = listener.Accept(ctx) {
		go func() { log.Printf("a player has left: %v", s.play(ctx, player)) }()
	}
}

// play lasts as long as the player's session, over any number of breaks.
func (s *server) play(ctx context.Context, player *session.Session) error {
	defer player.Close()
	s.mu.Lock()
	id := s.world.launch(true)
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.world.pilots, id)
	}()

	welcome := binary.BigEndian.AppendUint64(nil, id)
	if err := errors.Join(player.Send(welcomeStream, welcome), s.room.Join(player.Conn)); err != nil {
		return err
	}
	for {
		message, err := player.Receive(ctx)
		if err != nil {
			return err
		}
		if message.Stream == inputStream && len(message.Bytes) == 4 {
			s.steer(id, message.Bytes)
		}
	}
}

func (s *server) steer(id uint64, input []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.world.pilots[id].goal = point{float64(binary.BigEndian.Uint16(input)), float64(binary.BigEndian.Uint16(input[2:]))}
}
