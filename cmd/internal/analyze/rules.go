package analyze

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/analyze/model"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
	"github.com/tickdelta/tickdelta/internal/enet/wire"
)

// What a kind must be like to pass for complete state.
const (
	smallestState = 48
	fewestStates  = 20
	// leastShare is its part of the bytes that the server sends.
	leastShare = 0.15
	// evenSizes of its messages are about as long as the one before.
	evenSizes = 0.85
	// Where everything moves, nothing is repeated, but the same entities keep exactly the same size so often.
	sameSizes = 0.25
	// evenTimes of them come one to a tick. A busy server sends a quarter in bursts, and a state in parts has half or more.
	evenTimes   = 0.65
	fastestTick = 2 * time.Millisecond
	slowestTick = time.Second
	// smallestFragmented is less than what ENet sends as reliable fragments of its own accord.
	smallestFragmented = 1000
	// wholeKCP is the longest message of a KCP game without a length prefix that the bridge will skip.
	wholeKCP = 1300
)

// audition watches the messages that a rule would match.
type audition struct {
	kind *kind
	rule tunnel.Rule

	messages, bytes int64
	// Of the steps from a player's message to the next, so many were even in time, and so many in size.
	steps, evenTime, evenSize int64
	// sameSize counts the steps that kept the size exactly.
	sameSize int64
	// shrank says that some player's first message was far longer than the next, as a full state is before its changes.
	shrank bool
	// span is the time that they took, without pauses.
	span time.Duration
	// strays counts what seems to be an event among the states.
	strays                    int64
	unreliable, smallReliable int64
	// turnover follows one player, until that one has fallen silent.
	turnover turnover
	watched  *lastState
}

// lastState is what an audition remembers of one player.
type lastState struct {
	seen         bool
	at, tick     time.Duration
	size, before int
}

// rulesFor returns rules that would catch a kind, the widest first.
func rulesFor(k *kind, game tunnel.Game) []tunnel.Rule {
	wide := tunnel.Rule{Channel: k.channel, HasChannel: game == tunnel.ENet, Prefix: k.prefix}
	if len(k.prefix) > 0 {
		_, wide.Offset = k.opening(nil)
	}
	large := wide
	large.MinSize = k.mean() / 2
	narrow := large
	narrow.MaxSize = 2 * k.mean()
	if len(k.prefix) == 0 {
		// A message that the capture happens to lack must not match.
		return []tunnel.Rule{large, narrow}
	}
	return []tunnel.Rule{wide, large, narrow}
}

func (a *audition) add(last *lastState, at time.Duration, m tunnel.Message) {
	size := len(m.Data)
	a.messages++
	a.bytes += int64(size)
	if a.watched == nil || at-a.watched.at > shortTimeout {
		a.watched = last
	}
	if a.watched == last {
		a.turnover.add(m.Data, a.kind.mean())
	}
	if m.Delivery != wire.Reliable {
		a.unreliable++
	} else if size < smallestFragmented {
		a.smallReliable++
	}
	// A size that is far from both its neighbours is an event's. A state keeps the size that it jumps to.
	blip := last.before > 0 && !within(2, last.size, last.before) && !within(2, last.size, size)
	if blip || !within(4, size, a.kind.mean()) {
		a.strays++
	}
	if last.seen {
		a.step(last, at-last.at, size)
	}
	last.seen = true
	last.at = at
	last.before = last.size
	last.size = size
}

func (a *audition) step(last *lastState, gap time.Duration, size int) {
	a.steps++
	if size == last.size {
		a.sameSize++
	}
	a.shrank = a.shrank || last.before == 0 && last.size > 2*size
	if gap >= fastestTick && gap <= slowestTick && 3*gap >= last.tick && (last.tick == 0 || gap <= 3*last.tick) {
		a.evenTime++
	}
	a.span += min(gap, slowestTick)
	if last.tick == 0 {
		last.tick = min(gap, slowestTick)
	}
	last.tick += (min(gap, slowestTick) - last.tick) / 8
	if max(size-last.size, last.size-size) <= size/10 {
		a.evenSize++
	}
}

func (a *audition) passed(serverBytes int64) bool {
	return a.steps >= fewestStates && float64(a.bytes) >= leastShare*float64(serverBytes) &&
		float64(a.evenTime) >= evenTimes*float64(a.steps) && float64(a.evenSize) >= evenSizes*float64(a.steps) &&
		a.strays == 0 && (a.unreliable == 0 || a.smallReliable == 0) && a.complete()
}

// complete wants a sign that the messages are no list of changes, which is just as steady in a busy match.
func (a *audition) complete() bool {
	if a.shrank || a.turnover.comesAndGoes() {
		return false
	}
	return a.turnover.repeatsItself() || float64(a.sameSize) >= sameSizes*float64(a.steps)
}

func (a *audition) offer() Offer {
	return Offer{
		Rule: a.rule.String(), Kind: a.kind.number, MeanBytes: int(a.bytes / a.messages),
		PerSecond: float64(a.steps) / a.span.Seconds(), rule: a.rule,
	}
}

// findRules offers a rule for each kind that looks like complete state.
func (a *Analysis) findRules(ctx context.Context) error {
	if len(a.options.Rules) > 0 {
		return a.takeRules()
	}
	auditions := a.auditions()
	if len(auditions) == 0 {
		return nil
	}
	var serverBytes int64
	err := a.follow(ctx, pass{step: "looking for state", join: func(*player) follower {
		last := make([]lastState, len(auditions))
		return onMessage(func(at time.Duration, direction model.Direction, m tunnel.Message) {
			if direction != model.Down {
				return
			}
			serverBytes += int64(len(m.Data))
			for i, each := range auditions {
				if each.rule.Matches(m) {
					each.add(&last[i], at, m)
				}
			}
		})
	}})
	for _, each := range auditions {
		taken := slices.ContainsFunc(a.Offers, func(o Offer) bool { return o.Kind == each.kind.number || o.rule.Matches(each.kind.sample()) })
		// A narrower rule must not hide the full state that the changes follow.
		follows := slices.ContainsFunc(auditions, func(wider *audition) bool { return wider.kind == each.kind && wider.shrank && wider.strays == 0 })
		if !taken && !follows && each.passed(serverBytes) {
			a.Offers = append(a.Offers, each.offer())
		}
	}
	return err
}

// sample returns a message that the kind describes.
func (k *kind) sample() tunnel.Message {
	data := make([]byte, k.mean())
	opening, _ := k.opening(data)
	copy(opening, k.prefix)
	return tunnel.Message{Channel: k.channel, Data: data}
}

func (a *Analysis) auditions() (all []*audition) {
	protocol := a.game.protocol
	plain := protocol.Framing.Width == 0
	if protocol.Opaque != "" || protocol.Game == tunnel.TCP && plain {
		// What the bridge takes for a message here is a piece of something else.
		return nil
	}
	for _, k := range a.catalog.listed(model.Down) {
		if k.mean() < smallestState || protocol.Game == tunnel.KCP && plain && k.most > wholeKCP {
			continue
		}
		for _, rule := range rulesFor(k, protocol.Game) {
			all = append(all, &audition{kind: k, rule: rule})
		}
	}
	return all
}

// takeRules puts the operator's own rules in place of offers, if the bridge would take them.
func (a *Analysis) takeRules() error {
	protocol := a.game.protocol
	for _, rule := range a.options.Rules {
		switch {
		case rule.HasChannel && protocol.Game != tunnel.ENet:
			return fmt.Errorf("snapshots rule %q names a channel, but the bridge would carry this game as %s://", rule, protocol.Game)
		case protocol.Game == tunnel.TCP && protocol.Framing.Width == 0:
			return fmt.Errorf("snapshots rule %q needs messages, and no length prefix was found in this TCP game", rule)
		}
		a.Offers = append(a.Offers, Offer{Rule: rule.String(), Given: true, rule: rule})
	}
	return nil
}
