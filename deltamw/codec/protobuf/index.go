package protobuf

// recordIndex finds the records of a family by their keys. It lasts for one payload.
type recordIndex struct {
	families []familyIndex
	buckets  []uint32 // the first record of each chain, for all families
	entries  []indexEntry
}

type familyIndex struct {
	start, size uint32 // of its buckets; size is 0 until it is built
	keys        uint8  // how many of the probe's keys it hashes
	// telling is whether those keys tell most of the family's records apart.
	telling bool
	// wanted is the result of matcher.markWanted for the family, or 0 if that has not run yet.
	wanted int32
}

// indexEntry is what the index keeps for one record. entries[i] belongs to table.records[i].
type indexEntry struct {
	hash   uint32
	next   uint32
	wanted bool
}

func (x *recordIndex) reset(t *table) {
	x.families = zeroed(x.families, len(t.families))
	x.entries = zeroed(x.entries, len(t.records))
	x.buckets = x.buckets[:0]
}

// forget drops a family's index, whose keys have changed.
func (x *recordIndex) forget(id uint32) {
	if int(id) < len(x.families) {
		x.families[id] = familyIndex{}
	}
}

// of returns a family's index, which it builds on the fewest keys that tell the records apart.
func (x *recordIndex) of(t *table, id uint32, p *probe) *familyIndex {
	x.families = extended(x.families, len(t.families))
	index := &x.families[id]
	if index.size != 0 {
		return index
	}
	f := &t.families[id]
	x.entries = extended(x.entries, len(t.records))
	index.start = uint32(len(x.buckets))
	index.size = 2 << length(int64(f.awake.count+f.asleep.count))
	x.buckets = extended(x.buckets, int(index.start+index.size))
	for !index.telling && int(index.keys) < p.keyCount {
		index.keys++
		clear(x.buckets[index.start:])
		// The latest record with a key is entered last, and so is found first.
		x.enter(t, index, f.asleep, p)
		twins := x.enter(t, index, f.awake, p)
		index.telling = p.settled || 4*twins <= int(f.awake.count)
	}
	return index
}

// enter adds the records of a ring, and returns about how many had a key that was there already.
func (x *recordIndex) enter(t *table, index *familyIndex, r ring, p *probe) (twins int) {
	id := r.front
	for range r.count {
		hash := uint32(p.hashOfSlots(t.slotsOf(id), int(index.keys)))
		bucket := &x.buckets[index.start+hash&(index.size-1)]
		twin := x.seek(*bucket, hash)
		twins += int(bit(twin != 0 && !t.records[twin].asleep()))
		x.entries[id] = indexEntry{hash: hash, next: *bucket}
		*bucket = id
		id = t.records[id].next
	}
	return twins
}

// first returns a record whose keys have a hash, or 0.
func (x *recordIndex) first(index *familyIndex, hash uint32) uint32 {
	return x.seek(x.buckets[index.start+hash&(index.size-1)], hash)
}

// next returns another record with the same hash as id, or 0.
func (x *recordIndex) next(id uint32) uint32 { return x.seek(x.entries[id].next, x.entries[id].hash) }

func (x *recordIndex) seek(id, hash uint32) uint32 {
	for range maxProbes {
		if id == 0 || x.entries[id].hash == hash {
			return id
		}
		id = x.entries[id].next
	}
	return 0
}

func (x *recordIndex) isWanted(id uint32) bool {
	return int(id) < len(x.entries) && x.entries[id].wanted
}
