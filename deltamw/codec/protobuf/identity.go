package protobuf

import "math/bits"

// identities finds, for each kind of message in a stream, the field that says which entity a
// message is about. Such messages come a few at a time, so a single payload cannot show which
// field that is. identities therefore keeps a digest of the latest messages, and now and then
// works out what they would have cost with each field as the key.
type identities struct {
	kinds   []identity // by column
	digests []digest   // a ring, once it is full
	next    int
}

type identity struct {
	seen uint32 // messages
	key  uint16 // a column, or 0 if each message continues the one before
}

// digest holds the first values of a message, cut down so that their differences are comparable.
type digest struct {
	values [15]int32
	kind   uint16
}

const (
	// The key is chosen after firstTrial messages of a kind, and again whenever that
	// number has doubled, up to lastTrial. Later trials are trialPeriod messages apart.
	firstTrial  = 4
	lastTrial   = 256
	trialPeriod = 4096
	maxDigests  = 320
)

// observe takes note of a message, and reports whether its kind now has another key.
func (x *identities) observe(kind uint16, p *probe, s *sample) bool {
	who := &x.kinds[kind]
	who.seen++
	phase := (who.seen-1)%trialPeriod + 1
	if phase > lastTrial {
		return false
	}
	x.add(kind, p, s)
	due := phase == lastTrial || who.seen == phase && phase >= firstTrial && bits.OnesCount32(phase) == 1
	if !due {
		return false
	}
	old := who.key
	who.key = p.column(x.choose(kind, p))
	return who.key != old
}

func (x *identities) add(kind uint16, p *probe, s *sample) {
	d := digest{kind: kind}
	for i := range min(p.count, len(d.values)) {
		d.values[i] = p.leaves[i].coarse(s[i])
	}
	if len(x.digests) < maxDigests {
		x.digests = append(x.digests, d)
		return
	}
	x.digests[x.next] = d
	x.next = (x.next + 1) % maxDigests
}

// choose returns the leaf that makes the best key, or -1 for none.
func (x *identities) choose(kind uint16, p *probe) int {
	var buffer [maxDigests]*digest
	messages := buffer[:0]
	for i := range x.digests {
		if d := &x.digests[(x.next+i)%len(x.digests)]; d.kind == kind {
			messages = append(messages, d)
		}
	}
	var toPrevious, toOlder int
	for i := 1; i < len(messages); i++ {
		toPrevious += messages[i].distance(messages[i-1])
		toOlder += messages[i].distance(messages[i/2-int(bit(i > 1))])
	}
	best, unique, least := -1, -1, toPrevious-toPrevious/16
	for leaf := range min(p.count, len(digest{}.values)) {
		if p.leaves[leaf].reading >= readFloat {
			continue
		}
		cost, repeats := costOfKey(messages, leaf)
		if cost < least {
			best = leaf
			least = cost - cost/16
		}
		if unique < 0 && repeats <= len(messages)/8 {
			unique = leaf
		}
	}
	// No key has saved anything. That may be because no entity has had a second message yet,
	// and then a field whose values do not repeat is the best guess. But if each message is
	// clearly closest to the one just before it, all are about one entity, and there is no
	// key.
	if best < 0 && 8*toPrevious > 7*toOlder {
		return unique
	}
	return best
}

// costOfKey estimates what the messages cost if a leaf is their key. Each message costs its
// distance from the last one with the same key, or from the previous message if its key is
// new. repeats counts the messages whose key was not new.
func costOfKey(messages []*digest, leaf int) (cost, repeats int) {
	for i := 1; i < len(messages); i++ {
		j := i - 1
		for j >= 0 && messages[j].values[leaf] != messages[i].values[leaf] {
			j--
		}
		if j < 0 {
			cost += messages[i].distance(messages[i-1])
			continue
		}
		repeats++
		// An equal key saves nothing by itself, because the payload must name the record
		// instead.
		cost += messages[i].distance(messages[j]) + gap(messages[i].values[leaf], messages[i-1].values[leaf])
	}
	return cost, repeats
}

func (d *digest) distance(other *digest) (total int) {
	for i, v := range &d.values {
		total += gap(v, other.values[i])
	}
	return total
}

// gap estimates the bits that it takes to turn a into b.
func gap(a, b int32) int { return min(length(int64(a-b)), 16) + 2*int(bit(a != b)) }
