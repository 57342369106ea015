package main

import (
	"maps"
	"math"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/schema"
)

const sight = 40

type server struct {
	*protocol
	// A player's id, which is its client's too, is its index plus one.
	players []Player
	coins   map[uint64]Coin

	room    deltamw.Room
	viewers map[deltamw.Member]*schema.Viewer
	builder *schema.Builder
	world   schema.World
	// places has each entity's position, in the order in which they were added.
	places []Point
}

func newServer(p *protocol) *server {
	s := &server{protocol: p, coins: map[uint64]Coin{}, viewers: map[deltamw.Member]*schema.Viewer{}, builder: schema.NewBuilder(p.schema)}
	for id := range uint64(41) {
		s.coins[id] = Coin{Point{X: 10*float32(id) - 200}}
	}
	return s
}

func (s *server) join(conn *deltamw.Conn, player Player) error {
	index := len(s.players)
	s.players = append(s.players, player)
	s.viewers[conn] = &schema.Viewer{
		Client: uint64(index + 1),
		Sees:   func(e *schema.WorldEntity) bool { return distance(s.places[e.Order], s.players[index].At) <= sight },
	}
	return s.room.Join(conn)
}

func distance(a, b Point) float64 { return math.Hypot(float64(a.X-b.X), float64(a.Y-b.Y)) }

// step walks each player towards the middle.
func (s *server) step() {
	for i := range s.players {
		p := &s.players[i]
		p.At.X *= 0.98
		had := len(s.coins)
		maps.DeleteFunc(s.coins, func(_ uint64, c Coin) bool { return distance(c.At, p.At) < 2 })
		p.Gold += uint16(had - len(s.coins))
	}
}

// publish builds the world once, and cuts each client's view from it.
func (s *server) publish(tick uint32) error {
	s.places = s.places[:0]
	for i := range s.players {
		id := uint64(i + 1)
		s.protocol.players.Add(s.builder, id, 0, &s.players[i]).SetOwner(id)
		s.places = append(s.places, s.players[i].At)
	}
	for id, coin := range s.coins {
		s.protocol.coins.Add(s.builder, id, 0, &coin)
		s.places = append(s.places, coin.At)
	}
	if err := s.builder.FinishWorld(&s.world); err != nil {
		return err
	}
	return s.room.PublishEach(worldStream, tick, func(dst []byte, member deltamw.Member) ([]byte, error) {
		return s.world.AppendView(dst, s.viewers[member]), nil
	})
}
