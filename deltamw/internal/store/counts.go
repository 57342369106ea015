package store

// referenceCounts is a map from byte strings to counts. A member of a Room holds a few
// states at a time, and with a thousand members a real map misses the cache on each
// use. So the first few live in the struct itself.
type referenceCounts struct {
	used   int
	counts [inlineCounts]int32
	keys   [inlineCounts]*Bytes
	rest   map[*Bytes]int
}

const inlineCounts = 20

func (r *referenceCounts) find(b *Bytes) int {
	for i, key := range r.keys[:r.used] {
		if key == b {
			return i
		}
	}
	return -1
}

func (r *referenceCounts) of(b *Bytes) int {
	if i := r.find(b); i >= 0 {
		return int(r.counts[i])
	}
	return r.rest[b]
}

// add changes a count and returns it. One that reaches zero is forgotten.
func (r *referenceCounts) add(b *Bytes, change int) (count int) {
	i := r.find(b)
	if i < 0 && (r.used == inlineCounts || r.rest[b] != 0) {
		return r.addToRest(b, change)
	}
	if i < 0 {
		i = r.used
		r.used++
		r.keys[i] = b
		r.counts[i] = 0
	}
	r.counts[i] += int32(change)
	count = int(r.counts[i])
	if count == 0 {
		r.used--
		r.keys[i] = r.keys[r.used]
		r.counts[i] = r.counts[r.used]
		r.keys[r.used] = nil
	}
	return count
}

func (r *referenceCounts) addToRest(b *Bytes, change int) (count int) {
	if r.rest == nil {
		r.rest = map[*Bytes]int{}
	}
	count = r.rest[b] + change
	r.rest[b] = count
	if count == 0 {
		delete(r.rest, b)
	}
	return count
}
