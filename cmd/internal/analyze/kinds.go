package analyze

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/analyze/model"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
	"github.com/tickdelta/tickdelta/deltamw"
)

const (
	// maxKinds of each direction are known, and maxListed of them get a row.
	maxKinds  = 128
	maxListed = 8
	// fewestMessages make a kind. One without a prefix would describe strangers too, so it needs fewestUnmarked.
	fewestMessages = 3
	fewestUnmarked = 16

	// A binary message is known by typeSize bytes, a type and a subtype. More would
	// take in the high bytes of a counter. Text is known by its opening words.
	typeSize    = 2
	maxTextHead = 24
	maxHeads    = 64
)

// kind describes messages that the bridge sorts together. The bridge sorts each
// player's by likeness alone, and a description is what carries over between players.
type kind struct {
	direction model.Direction
	channel   uint8
	// prefix is how the messages' openings begin.
	prefix      []byte
	framing     tunnel.Framing
	least, most int

	messages, bytes int64
	// owner is the only player who has had the kind, or zero.
	owner int
	// number is that of the kind's row, or zero.
	number int
}

func (k *kind) mean() int { return int(k.bytes / k.messages) }

// opening returns the part of a message that may hold its type, and where that
// starts. It leaves out a length field, which tells nothing and may change.
func (k *kind) opening(data []byte) (part []byte, offset int) {
	if k.framing.Offset > 0 {
		return data[:min(k.framing.Offset, len(data))], 0
	}
	return data[min(k.framing.Width, len(data)):], k.framing.Width
}

func (k *kind) describes(m tunnel.Message) bool {
	opening, _ := k.opening(m.Data)
	// The sizes leave room for the first few of a kind, which the bridge has not sorted yet.
	return k.channel == m.Channel && 2*len(m.Data) >= k.least && len(m.Data) <= 2*k.most && bytes.HasPrefix(opening, k.prefix)
}

func (k *kind) absorb(other *kind) {
	k.prefix = k.prefix[:commonLength(k.prefix, other.prefix)]
	k.least = min(k.least, other.least)
	k.most = max(k.most, other.most)
	k.messages += other.messages
	k.bytes += other.bytes
	if k.owner != other.owner {
		k.owner = 0
	}
}

func commonLength(a, b []byte) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

func within(factor, a, b int) bool { return a <= factor*b && b <= factor*a }

// catalog holds each direction's kinds.
type catalog [2][]*kind

func (c *catalog) add(k *kind) {
	kinds := c[k.direction]
	for _, known := range kinds {
		if known.channel == k.channel && bytes.Equal(known.prefix, k.prefix) && within(3, known.mean(), k.mean()) {
			known.absorb(k)
			return
		}
	}
	if len(kinds) == maxKinds {
		kinds = byBytes(kinds)[:maxKinds-1]
	}
	c[k.direction] = append(kinds, k)
}

func byBytes(kinds []*kind) []*kind {
	slices.SortStableFunc(kinds, func(a, b *kind) int { return cmp.Compare(b.bytes, a.bytes) })
	return kinds
}

// finish numbers the kinds that have a hundredth of their direction's bytes.
func (c *catalog) finish(total [2]int64) {
	number := 0
	for direction, kinds := range c {
		c[direction] = byBytes(joinPersonal(byBytes(kinds)))
		for _, k := range c[direction][:min(len(c[direction]), maxListed)] {
			if 100*k.bytes >= total[direction] {
				number++
				k.number = number
			}
		}
	}
}

// joinPersonal joins kinds that differ only in whose they are, as when messages start with the player's id.
func joinPersonal(kinds []*kind) (joined []*kind) {
	var personal []*kind
	for _, k := range kinds {
		twin := slices.IndexFunc(personal, func(other *kind) bool {
			return k.owner != 0 && other.owner != k.owner && other.channel == k.channel &&
				4*max(other.mean(), k.mean()) <= 5*min(other.mean(), k.mean())
		})
		if twin >= 0 {
			personal[twin].absorb(k)
			continue
		}
		joined = append(joined, k)
		if k.owner != 0 {
			personal = append(personal, k)
		}
	}
	return joined
}

// classify returns the kind that describes a message most closely, or nil.
func (c *catalog) classify(direction model.Direction, m tunnel.Message) (best *kind) {
	size := len(m.Data)
	distance := func(k *kind) int { return max(k.mean()-size, size-k.mean()) }
	for _, k := range c[direction] {
		if k.describes(m) && (best == nil || cmp.Or(len(k.prefix)-len(best.prefix), distance(best)-distance(k)) > 0) {
			best = k
		}
	}
	return best
}

// listed returns the kinds that have a row.
func (c *catalog) listed(direction model.Direction) []*kind {
	return slices.DeleteFunc(slices.Clone(c[direction]), func(k *kind) bool { return k.number == 0 })
}

// pile is what the bridge has put on one stream of one player.
type pile struct {
	kind
	stream deltamw.StreamID
	// heads counts how the messages begin.
	heads []head
}

type head struct {
	bytes []byte
	count int64
}

func isText(b []byte) bool {
	return !slices.ContainsFunc(b, func(c byte) bool { return c < ' ' || c > '~' })
}

func headOf(data []byte) []byte {
	const fewestLetters = 4
	n := 0
	for n < min(len(data), maxTextHead) && isText(data[n:n+1]) && (data[n] < '0' || data[n] > '9') {
		n++
	}
	if n < fewestLetters {
		n = min(typeSize, len(data))
	}
	return data[:n]
}

func (p *pile) add(data []byte) {
	p.messages++
	p.bytes += int64(len(data))
	p.least = min(p.least, len(data))
	p.most = max(p.most, len(data))
	opening, _ := p.opening(data)
	begins := headOf(opening)
	if at := slices.IndexFunc(p.heads, func(h head) bool { return bytes.Equal(h.bytes, begins) }); at >= 0 {
		p.heads[at].count++
	} else if len(p.heads) < maxHeads {
		p.heads = append(p.heads, head{bytes.Clone(begins), 1})
	}
}

// describe gives the pile the longest prefix that nine messages in ten have.
func (p *pile) describe() *kind {
	usual := slices.MaxFunc(p.heads, func(a, b head) int { return cmp.Compare(a.count, b.count) }).bytes
	k := p.kind
	for k.prefix = usual; ; k.prefix = k.prefix[:len(k.prefix)-1] {
		var with, all int64
		for _, h := range p.heads {
			all += h.count
			if bytes.HasPrefix(h.bytes, k.prefix) {
				with += h.count
			}
		}
		if 10*with >= 9*all {
			return &k
		}
	}
}

// sorting follows a player through the bridge's sorter.
type sorting struct {
	catalog  *catalog
	total    *[2]int64
	player   int
	framings [2]tunnel.Framing
	packers  [2]*tunnel.Packer
	piles    [2][]*pile
}

func (a *Analysis) findKinds(ctx context.Context) error {
	terms, framing := tunnel.TermsFor(a.game.protocol.Game, nil), a.game.protocol.Framing
	var total [2]int64
	err := a.follow(ctx, pass{step: "sorting messages", join: func(p *player) follower {
		return &sorting{
			catalog: &a.catalog, total: &total, player: p.number, framings: [2]tunnel.Framing{model.Down: framing},
			packers: [2]*tunnel.Packer{tunnel.NewPacker(terms, nil), tunnel.NewPacker(terms, nil)},
		}
	}})
	a.catalog.finish(total)
	return err
}

func (s *sorting) message(_ time.Duration, direction model.Direction, m tunnel.Message, _ int) {
	s.total[direction] += int64(len(m.Data))
	stream := s.packers[direction].Pack(m).Stream
	if tunnel.Shared(stream) {
		return
	}
	piles := s.piles[direction]
	at := slices.IndexFunc(piles, func(p *pile) bool { return p.stream == stream })
	if at >= 0 && (piles[at].channel != m.Channel || !within(16, piles[at].mean()+1, len(m.Data)+1)) {
		// The stream has passed to another kind.
		s.file(piles[at])
		piles = slices.Delete(piles, at, at+1)
		at = -1
	}
	if at < 0 {
		at = len(piles)
		piles = append(piles, &pile{stream: stream, kind: kind{
			direction: direction, channel: m.Channel, framing: s.framings[direction], least: len(m.Data), owner: s.player,
		}})
	}
	piles[at].add(m.Data)
	s.piles[direction] = piles
}

func (s *sorting) file(p *pile) {
	if k := p.describe(); k.messages >= fewestUnmarked || k.messages >= fewestMessages && len(k.prefix) > 0 {
		s.catalog.add(k)
	}
}

func (s *sorting) leave(time.Duration) {
	for _, p := range slices.Concat(s.piles[:]...) {
		s.file(p)
	}
}
