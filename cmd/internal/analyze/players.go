package analyze

import (
	"bytes"
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/analyze/dissect"
	"github.com/tickdelta/tickdelta/cmd/internal/analyze/model"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
	"github.com/tickdelta/tickdelta/cmd/internal/capture"
)

const (
	// maxFollowed players at a time have their messages read. The others' bytes are only counted.
	maxFollowed = 32
	// maxPresent players at a time are told apart.
	maxPresent = 16384
	// idleTimeout is the bridge's default.
	idleTimeout = time.Minute
	// A connection that has said goodbye, or has never been more than a query, is over after shortTimeout.
	shortTimeout = 3 * time.Second
	// Up to queryPackets may be a server browser's query, which would not go through a bridge.
	queryPackets = bridge.QueryDatagrams
	// maxHeld bounds the bytes that wait to turn out a player's or a query's.
	maxHeld    = 4 << 20
	sweepEvery = time.Second
)

// A follower hears of one player's messages.
type follower interface {
	message(at time.Duration, direction model.Direction, m tunnel.Message, cost int)
	leave(at time.Duration)
}

// pass is one reading of the game's traffic. Only join must be set.
type pass struct {
	step     string
	protocol dissect.Protocol
	// join is called at a followed player's first message.
	join func(*player) follower
	// packet sees each packet of a player, and query the others on the game's port.
	query  func(p *capture.Packet, direction model.Direction)
	packet func(p *capture.Packet, direction model.Direction, followed bool)
	unread func(at time.Duration, direction model.Direction, cost int)
	left   func(*player)
	// enough ends the reading early.
	enough func() bool
}

type connection struct{ server, client netip.AddrPort }

// player is one connection to the game's server.
type player struct {
	connection
	// number counts the connections, and is the same in every pass.
	number      int
	first, last time.Duration
	goodbye     bool
	// held has the first packets, until there are more than a query has. Then playing is set.
	held    []capture.Packet
	playing bool
	// dissectors are nil unless the player is followed.
	dissectors [2]dissect.Dissector
	follower   follower
}

func (p *player) followed() bool { return p.dissectors[model.Down] != nil }

func (p *player) over(now time.Duration) bool {
	return now-p.last > idleTimeout || now-p.last > shortTimeout && (p.goodbye || !p.playing)
}

// roster holds the players who are present during a pass.
type roster struct {
	pass
	game      *game
	present   map[connection]*player
	byArrival []*player
	joined    int
	followed  int
	held      int
	nextSweep time.Duration
}

// follow makes a pass.
func (a *Analysis) follow(ctx context.Context, p pass) error {
	if p.protocol.Game == "" {
		p.protocol = a.game.protocol
	}
	r := &roster{pass: p, game: &a.game, present: map[connection]*player{}}
	_, err := a.read(ctx, p.step, r.add)
	r.dismiss(func(*player) bool { return true })
	return err
}

func (g *game) serves(end netip.AddrPort) bool {
	return end.Port() == g.port && (!g.named || end.Addr() == g.address.Addr())
}

// place says whether a packet is the game's, and whose.
func (g *game) place(p *capture.Packet) (c connection, direction model.Direction, ok bool) {
	from := g.serves(p.Src)
	to := g.serves(p.Dst)
	switch {
	case p.Transport != g.transport || !from && !to:
		return c, 0, false
	case !to, from && p.Src == g.address:
		return connection{server: p.Src, client: p.Dst}, model.Down, true
	}
	return connection{server: p.Dst, client: p.Src}, model.Up, true
}

func (r *roster) add(p *capture.Packet) bool {
	c, direction, ok := r.game.place(p)
	if !ok {
		return true
	}
	if p.Time >= r.nextSweep {
		r.nextSweep = p.Time + sweepEvery
		r.dismiss(func(pl *player) bool { return pl.over(p.Time) })
	}
	pl := r.present[c]
	if pl != nil && pl.followed() && pl.dissectors[direction].Starts(p) {
		r.dismiss(func(other *player) bool { return other == pl })
		pl = nil
	}
	if pl == nil {
		pl = r.admit(c, p.Time)
	}
	switch {
	case pl == nil:
		r.noteQuery(p)
	case !pl.playing && !r.game.trace && len(pl.held) < queryPackets && r.held < maxHeld:
		pl.last = p.Time
		pl.held = append(pl.held, *p)
		pl.held[len(pl.held)-1].Payload = bytes.Clone(p.Payload)
		r.held += len(p.Payload)
	default:
		pl.playing = true
		r.release(pl, func(earlier *capture.Packet) { r.feed(pl, earlier) })
		r.feed(pl, p)
	}
	return r.enough == nil || !r.enough()
}

// admit returns nil if there is no room.
func (r *roster) admit(c connection, now time.Duration) *player {
	if len(r.present) == maxPresent {
		return nil
	}
	r.joined++
	pl := &player{connection: c, number: r.joined, first: now}
	r.present[c] = pl
	r.byArrival = append(r.byArrival, pl)
	return pl
}

func (r *roster) release(pl *player, to func(*capture.Packet)) {
	for i := range pl.held {
		r.held -= len(pl.held[i].Payload)
		to(&pl.held[i])
	}
	pl.held = nil
}

func (r *roster) noteQuery(p *capture.Packet) {
	_, direction, _ := r.game.place(p)
	if r.query != nil {
		r.query(p, direction)
	}
}

func (r *roster) feed(pl *player, p *capture.Packet) {
	_, direction, _ := r.game.place(p)
	pl.last = p.Time
	if !pl.followed() && r.followed < maxFollowed {
		r.startFollowing(pl)
	}
	if r.packet != nil {
		r.packet(p, direction, pl.followed())
	}
	if pl.followed() && pl.dissectors[direction].Feed(p) {
		pl.goodbye = true
	}
}

func (r *roster) startFollowing(pl *player) {
	r.followed++
	pl.dissectors[model.Down] = r.protocol.New(&inlet{r, pl, model.Down})
	pl.dissectors[model.Up] = r.protocol.Unframed().New(&inlet{r, pl, model.Up})
}

func (r *roster) dismiss(leaves func(*player) bool) {
	r.byArrival = slices.DeleteFunc(r.byArrival, func(pl *player) bool {
		if !leaves(pl) {
			return false
		}
		delete(r.present, pl.connection)
		r.release(pl, r.noteQuery)
		if pl.followed() {
			r.followed--
			pl.dissectors[model.Down].End()
			pl.dissectors[model.Up].End()
		}
		if pl.follower != nil {
			pl.follower.leave(pl.last)
		}
		if r.left != nil && pl.playing {
			r.left(pl)
		}
		return true
	})
}

// inlet is the [dissect.Sink] of one direction of one player.
type inlet struct {
	roster    *roster
	player    *player
	direction model.Direction
}

func (in *inlet) Message(m tunnel.Message, cost int) {
	if in.player.follower == nil {
		in.player.follower = in.roster.join(in.player)
	}
	in.player.follower.message(in.player.last, in.direction, m, cost)
}

func (in *inlet) Unread(cost int) {
	if in.roster.unread != nil {
		in.roster.unread(in.player.last, in.direction, cost)
	}
}

// onMessage is a follower that keeps nothing for a player.
type onMessage func(at time.Duration, direction model.Direction, m tunnel.Message)

func (f onMessage) message(at time.Duration, direction model.Direction, m tunnel.Message, _ int) {
	f(at, direction, m)
}

func (onMessage) leave(time.Duration) {}
