package analyze

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/analyze/dissect"
	"github.com/tickdelta/tickdelta/cmd/internal/analyze/model"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
	"github.com/tickdelta/tickdelta/cmd/internal/capture"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/zstd"
)

// maxClients is how many addresses a Result lists.
const maxClients = 8

// prediction is the last pass, which runs a bridge pair for each player and plan.
type prediction struct {
	*Analysis
	plans   []model.Plan
	ledgers [2]*ledger
	noise   histogram
	// dropped counts the datagrams that the default plan has not carried.
	dropped int64
	// cut counts the packets that a snap length hit.
	cut int64
	err error
}

// record is a player's count of messages.
type record struct {
	player   int
	messages int64
}

func (a *Analysis) predict(ctx context.Context) error {
	p := &prediction{Analysis: a}
	p.makePlans()
	span := a.game.last - a.game.first
	a.richest = map[*kind]record{}
	a.Game = &Game{
		Protocol: a.game.protocol.Name(), Server: a.game.address.String(), Port: a.game.port,
		Seconds: span.Seconds(), StepSeconds: stepFor(span).Seconds(), Clients: []string{},
	}
	for direction := range p.ledgers {
		p.ledgers[direction] = newLedger(a.catalog.listed(model.Direction(direction)), len(p.plans), a.game.first, span)
	}
	err := a.follow(ctx, pass{
		step: "running the bridge", join: p.join, packet: p.packet, query: p.query, left: p.left,
		unread: func(at time.Duration, direction model.Direction, cost int) { p.ledgers[direction].unread(at, cost) },
		enough: func() bool { return p.err != nil },
	})
	if err := cmp.Or(err, p.err); err != nil {
		return err
	}
	down, up := p.ledgers[model.Down], p.ledgers[model.Up]
	down.unreadAcks(up)
	up.unreadAcks(down)
	a.Down, a.Up = down.close(a.Plans, a.game.protocol.Game), up.close(a.Plans, a.game.protocol.Game)
	if !a.brief {
		p.noteTraffic()
	}
	return nil
}

func (p *prediction) makePlans() {
	add := func(name string, c codec.Codec, rules []tunnel.Rule) {
		p.Plans = append(p.Plans, name)
		p.plans = append(p.plans, model.Plan{Game: p.game.protocol.Game, Rules: rules, Codec: c, MaxMessage: dissect.MaxMessage, RTT: p.options.RTT})
	}
	add(tunnel.DefaultCodec, nil, nil)
	if p.brief {
		return
	}
	var rules []tunnel.Rule
	for _, o := range p.Offers {
		rules = append(rules, o.rule)
	}
	if rules != nil {
		add(PlanSnapshots, nil, rules)
	}
	add("zstd", zstd.New(), nil)
	add(planRaw, codec.Raw(), nil)
}

const planRaw = "raw"

func (p *prediction) packet(packet *capture.Packet, direction model.Direction, followed bool) {
	p.Game.Packets++
	p.ledgers[direction].packet(packet, followed)
	if packet.Cut() {
		p.cut++
	}
}

func (p *prediction) query(packet *capture.Packet, direction model.Direction) {
	p.Game.Packets++
	p.ledgers[direction].query(packet)
}

func (p *prediction) left(pl *player) {
	p.Game.Players++
	p.Game.PlayerSeconds += (pl.last - pl.first).Seconds()
	if client := pl.client.String(); len(p.Game.Clients) < maxClients && !slices.Contains(p.Game.Clients, client) {
		p.Game.Clients = append(p.Game.Clients, client)
	}
}

// bridged is a player with a bridge pair for each plan.
type bridged struct {
	*prediction
	player   *player
	pairs    []*model.Pair
	messages map[*kind]int64
}

func (p *prediction) join(pl *player) follower {
	b := &bridged{prediction: p, player: pl, messages: map[*kind]int64{}}
	for i, plan := range p.plans {
		pair, err := model.Open(plan, pl.last, func(at time.Duration, direction model.Direction, row, packets, bytes int) {
			p.ledgers[direction].charge(i, at, row, packets, bytes)
		})
		b.check(err)
		if err == nil {
			b.pairs = append(b.pairs, pair)
		}
	}
	return b
}

func (b *bridged) check(err error) {
	if err != nil && b.err == nil {
		b.err = fmt.Errorf("the bridge could not carry the traffic of %v: %w", b.player.client, err)
	}
}

func (b *bridged) message(at time.Duration, direction model.Direction, m tunnel.Message, cost int) {
	k := b.catalog.classify(direction, m)
	if k != nil && k.number != 0 {
		b.messages[k]++
	}
	if direction == model.Down {
		if i := slices.IndexFunc(b.Offers, func(o Offer) bool { return o.rule.Matches(m) }); i >= 0 {
			b.Offers[i].Messages++
		}
	}
	b.noise.add(m.Data)
	row := b.ledgers[direction].message(k, m, cost)
	for _, pair := range b.pairs {
		b.check(pair.Send(at, direction, row, m))
	}
}

func (b *bridged) leave(at time.Duration) {
	for _, pair := range b.pairs {
		b.check(pair.Close(at))
	}
	if b.err == nil {
		b.dropped += b.pairs[0].Dropped()
	}
	for k, messages := range b.messages {
		if messages > b.richest[k].messages {
			b.richest[k] = record{b.player.number, messages}
		}
	}
}
