package analyze

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/analyze/model"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
	"github.com/tickdelta/tickdelta/cmd/internal/capture"
	"github.com/tickdelta/tickdelta/internal/enet/wire"
)

// maxPoints bounds a Series. A longer capture gets longer steps.
const maxPoints = 240

func stepFor(span time.Duration) time.Duration {
	for _, seconds := range []int{1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800} {
		if step := time.Duration(seconds) * time.Second; span < maxPoints*step {
			return step
		}
	}
	return (span / maxPoints).Truncate(time.Hour) + time.Hour
}

// ledger keeps the accounts of one direction.
type ledger struct {
	// accounts has one entry for each of kinds, then other, upkeep and unreadable.
	kinds                     []*kind
	accounts                  []account
	other, upkeep, unreadable *account
	// all is every packet of a player, and followed those that the accounts cover.
	all, followed Volume
	// queries would go to the game as they do now.
	queries Volume
	// cutBytes were in packets that the capture holds only a part of.
	cutBytes int64

	start, step time.Duration
	points      []point
}

type account struct {
	messages, messageBytes int64
	deliveries             [wire.Unsequenced + 1]bool
	now                    int64
	with                   []Volume // by plan
}

type point struct{ all, followed, with, queries int64 }

func newLedger(kinds []*kind, plans int, start, span time.Duration) *ledger {
	l := &ledger{kinds: kinds, accounts: make([]account, len(kinds)+3), start: start, step: stepFor(span)}
	for i := range l.accounts {
		l.accounts[i].with = make([]Volume, plans)
	}
	l.other = &l.accounts[len(kinds)]
	l.upkeep = &l.accounts[len(kinds)+1]
	l.unreadable = &l.accounts[len(kinds)+2]
	l.points = make([]point, span/l.step+1)
	return l
}

func (l *ledger) at(t time.Duration) *point {
	return &l.points[min(max((t-l.start)/l.step, 0), time.Duration(len(l.points)-1))]
}

func (l *ledger) packet(p *capture.Packet, followed bool) {
	packets, bytes := p.Wire()
	l.all.add(packets, bytes)
	l.at(p.Time).all += int64(bytes)
	if p.Cut() {
		l.cutBytes += int64(bytes)
	}
	if followed {
		l.followed.add(packets, bytes)
		l.at(p.Time).followed += int64(bytes)
	}
}

func (l *ledger) query(p *capture.Packet) {
	packets, bytes := p.Wire()
	l.queries.add(packets, bytes)
	l.at(p.Time).queries += int64(bytes)
}

// message books a message of a kind, or of none, and returns the index of its account.
func (l *ledger) message(k *kind, m tunnel.Message, cost int) int {
	index := slices.Index(l.kinds, k)
	if index < 0 {
		index = len(l.kinds)
	}
	a := &l.accounts[index]
	a.messages++
	a.messageBytes += int64(len(m.Data))
	a.now += int64(cost)
	a.deliveries[m.Delivery] = true
	return index
}

// unread books bytes that no saving can be claimed for.
func (l *ledger) unread(at time.Duration, cost int) {
	l.unreadable.now += int64(cost)
	l.at(at).with += int64(cost)
	for plan := range l.unreadable.with {
		l.unreadable.with[plan].add(0, cost)
	}
}

// unreadAcks books the acks of the other direction's unread messages. The model
// has not sent those messages, so it would claim their acks as saved.
func (l *ledger) unreadAcks(other *ledger) {
	upkeep := l.followed.Bytes
	for _, a := range l.accounts {
		upkeep -= a.now
	}
	share := float64(upkeep) / float64(max(l.followed.Bytes, 1)) * float64(other.cutBytes) / float64(max(other.all.Bytes, 1))
	for i, p := range l.points {
		l.unread(l.start+time.Duration(i)*l.step, int(share*float64(p.followed)))
	}
}

func (l *ledger) charge(plan int, at time.Duration, index, packets, bytes int) {
	a := l.upkeep
	if index != model.Upkeep {
		a = &l.accounts[index]
	}
	a.with[plan].add(packets, bytes)
	if plan == 0 {
		l.at(at).with += int64(bytes)
	}
}

// scaled takes n from the followed players to all of them.
func scaled(n, followed, all int64) int64 {
	if followed == all || followed == 0 {
		return n
	}
	return int64(math.Round(float64(n) * float64(all) / float64(followed)))
}

func (l *ledger) close(plans []string, game tunnel.Game) *Direction {
	scale := func(n int64) int64 { return scaled(n, l.followed.Bytes, l.all.Bytes) }
	l.upkeep.now = l.all.Bytes
	for i := range l.accounts {
		if a := &l.accounts[i]; a != l.upkeep {
			a.now = scale(a.now)
			l.upkeep.now -= a.now
		}
	}
	// Rounding may have given the others a few bytes too many.
	l.upkeep.now = max(l.upkeep.now, 0)

	d := &Direction{Total: Row{Name: RowTotal, Now: l.all, With: map[string]Volume{}}, Rows: []Row{}}
	for i, a := range l.accounts {
		row := Row{Messages: scale(a.messages), MessageBytes: scale(a.messageBytes), Now: Volume{Bytes: a.now}, With: map[string]Volume{}}
		if i < len(l.kinds) {
			row.Kind = l.kinds[i].number
			row.Name = l.kinds[i].name(game, a)
		} else {
			row.Name = [...]string{RowOther, RowUpkeep, RowUnread}[i-len(l.kinds)]
		}
		for p, plan := range plans {
			with := Volume{scale(a.with[p].Packets), scale(a.with[p].Bytes)}
			row.With[plan], d.Total.With[plan] = with, d.Total.With[plan].plus(with)
		}
		d.Total.Messages += row.Messages
		d.Total.MessageBytes += row.MessageBytes
		if a.now > 0 || a.with[0].Bytes > 0 {
			d.Rows = append(d.Rows, row)
		}
	}
	if l.queries.Packets > 0 {
		row := Row{Name: RowQueries, Now: l.queries, With: map[string]Volume{}}
		for _, plan := range plans {
			row.With[plan], d.Total.With[plan] = l.queries, d.Total.With[plan].plus(l.queries)
		}
		d.Rows = append(d.Rows, row)
		d.Total.Now = l.all.plus(l.queries)
	}
	for _, p := range l.points {
		d.Series.Now = append(d.Series.Now, p.all+p.queries)
		d.Series.With = append(d.Series.With, scaled(p.with, p.followed, p.all)+p.queries)
	}
	return d
}

// name describes a kind in printable ASCII, whatever its bytes are.
func (k *kind) name(game tunnel.Game, a account) string {
	var parts []string
	if game == tunnel.ENet {
		reliable, unreliable := a.deliveries[wire.Reliable], a.deliveries[wire.Sequenced] || a.deliveries[wire.Unsequenced]
		parts = append(parts, fmt.Sprint("ch ", k.channel))
		switch {
		case reliable && !unreliable:
			parts = append(parts, "reliable")
		case unreliable && !reliable:
			parts = append(parts, "unreliable")
		}
	}
	switch {
	case len(k.prefix) > typeSize:
		parts = append(parts, fmt.Sprintf("%s...", k.prefix))
	case len(k.prefix) > 0:
		parts = append(parts, fmt.Sprintf("%x...", k.prefix))
	case len(parts) == 0:
		return "no fixed start"
	}
	return strings.Join(parts, " ")
}
