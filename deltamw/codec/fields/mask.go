package fields

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
)

// A mask payload is a list of steps. Each keeps some records of the baseline,
// and then does one of these.
const (
	stepChange = iota
	stepRemove
	stepCreate
	stepBits = 2
)

type maskCodec struct{ schema *layout.Schema }

func newMask(s *layout.Schema) codec.Codec { return maskCodec{s} }

func (maskCodec) Name() string { return "mask" }

func (m maskCodec) Encode(dst []byte, base codec.Baseline, target []byte) ([]byte, codec.Memo, error) {
	layout.Prefetch(target)
	layout.Prefetch(base.State)
	var old, now layout.Cursor
	var changed partMask
	old.Open(m.schema, base.State)
	now.Open(m.schema, target)
	for out := dst; ; {
		kept := uint64(old.SkipWith(&now)) << stepBits
		var from []byte
		switch {
		case old.Done() && now.Done():
			if err := inputError(&old, &now); err != nil {
				return dst, nil, err
			}
			return out, nil, nil
		case now.Before(old.Key):
			out = now.Append(binary.AppendUvarint(out, kept+stepCreate))
			from = m.schema.Types[now.Type].Default
		case now.Key == old.Key:
			out = binary.AppendUvarint(out, kept+stepChange)
			from = old.Body()
			old.Next()
		default:
			out = binary.AppendUvarint(out, kept+stepRemove)
			old.Next()
			continue
		}
		t := m.schema.Types[now.Type]
		if err := t.Check(now.ID, now.Body()); err != nil {
			return dst, nil, err
		}
		out = appendMasked(out, t, changed.of(t), from, now.Body())
		now.Next()
	}
}

// appendMasked appends a bit for each group of eight parts, and for each group
// with a change, a bit for each part and the changed values.
func appendMasked(out []byte, t *layout.Type, changed []uint64, old, now []byte) []byte {
	t.Diff(changed, old, now)
	top := len(out)
	for range changed {
		out = append(out, 0)
	}
	blob, oldAt, nowAt := len(t.Lanes), t.Fixed, t.Fixed
	for w, word := range changed {
		for group := -1; word != 0; word &= word - 1 {
			bit := bits.TrailingZeros64(word)
			if bit>>3 != group {
				group = bit >> 3
				out[top+w] |= 1 << group
				out = append(out, byte(word>>(8*group)))
			}
			part := 64*w + bit
			if part < len(t.Lanes) {
				lane := &t.Lanes[part]
				out = appendLane(out, lane, lane.Load(old), lane.Load(now))
				continue
			}
			var a, b []byte
			a, oldAt = layout.Blob(old, layout.SkipBlobs(old, oldAt, part-blob))
			b, nowAt = layout.Blob(now, layout.SkipBlobs(now, nowAt, part-blob))
			blob = part + 1
			prefix, suffix := layout.CommonEnds(a, b)
			out = binary.AppendUvarint(binary.AppendUvarint(out, uint64(prefix)), uint64(suffix))
			out = layout.AppendBlob(out, b[prefix:len(b)-suffix])
		}
	}
	return out
}

// appendLane appends the difference from old to now. A changed lane cannot have the difference
// 0, so a 0 is free to mean something else. For an integer it means that the new value is
// zero. For a float it switches between the form for whole numbers and the form for bit
// patterns.
func appendLane(out []byte, lane *layout.Lane, old, now uint64) []byte {
	difference := lane.Extend(now - old)
	if lane.Class != layout.Float {
		if now == 0 {
			difference = 0
		}
		return binary.AppendUvarint(out, zigzag(difference))
	}
	// Floats often hold whole numbers, whose bit patterns are far apart.
	was, wasWhole := toWhole(lane, old)
	is, isWhole := toWhole(lane, now)
	if isWhole != wasWhole {
		out = append(out, 0)
	}
	if isWhole {
		difference = is - was
	}
	return binary.AppendUvarint(out, zigzag(difference))
}

func (d *maskDecoder) lane(lane *layout.Lane, old uint64) uint64 {
	v := d.uvarint()
	if lane.Class == layout.Float {
		was, whole := toWhole(lane, old)
		if v == 0 {
			v, whole = d.uvarint(), !whole
		}
		if whole {
			return fromFixed(lane, (was+unzigzag(v))<<fractionBits)
		}
	} else if v == 0 {
		return 0
	}
	return (old + uint64(unzigzag(v))) & lane.Mask()
}

// maskDecoder rebuilds one snapshot. at is negative once the payload has run out.
type maskDecoder struct {
	schema  *layout.Schema
	payload []byte
	at      int
	old     layout.Cursor
	last    layout.Key
	out     []byte
	// start is where the snapshot begins in out.
	start, limit int
}

func (m maskCodec) Decode(dst []byte, base codec.Baseline, payload []byte, limit int) ([]byte, codec.Memo, error) {
	d := maskDecoder{schema: m.schema, payload: payload, last: layout.Key{Type: -1}, out: dst, start: len(dst), limit: limit}
	d.old.Open(m.schema, base.State)
	for d.at < len(payload) {
		if err := d.step(); err != nil {
			return dst, nil, err
		}
	}
	if err := d.append(base.State[d.old.Start:]); err != nil {
		return dst, nil, err
	}
	if d.old.Err != nil {
		return dst, nil, malformed("baseline: %w", d.old.Err)
	}
	return d.out, nil, nil
}

func (d *maskDecoder) uvarint() (v uint64) {
	v, d.at = layout.Uvarint(d.payload, d.at)
	return v
}

func (d *maskDecoder) take(n int) []byte {
	if d.at < 0 || n > len(d.payload)-d.at {
		d.at = -1
		return nil
	}
	d.at += n
	return d.payload[d.at-n : d.at]
}

func (d *maskDecoder) append(b []byte) error {
	if len(b) > d.limit-(len(d.out)-d.start) {
		return tooLarge(d.limit)
	}
	d.out = append(d.out, b...)
	return nil
}

func (d *maskDecoder) step() error {
	step, old := d.uvarint(), &d.old
	kept, action, start := step>>stepBits, step&(1<<stepBits-1), old.Start
	for ; kept > 0 && !old.Done(); kept-- {
		d.last = old.Key
		old.Next()
	}
	if err := d.append(old.State[start:old.Start]); err != nil {
		return err
	}
	switch {
	case d.at < 0 || action > stepCreate:
		return malformed("a step is cut short or unknown")
	case kept > 0 || action != stepCreate && old.Done():
		return malformed("a step goes past the end of the baseline")
	case action == stepRemove:
		old.Next()
		return nil
	case action == stepChange:
		key, body := old.Key, old.Body()
		old.Next()
		return d.record(key, body)
	}
	typ, id, generation := d.uvarint(), d.uvarint(), d.uvarint()
	key := layout.Key{Type: int(typ), ID: id, Generation: uint32(generation)}
	if d.at < 0 || typ >= uint64(len(d.schema.Types)) || generation > math.MaxUint32 || !d.last.Before(key) || !key.Before(old.Key) {
		return malformed("a new entity's key is cut short, unknown or out of order")
	}
	return d.record(key, d.schema.Types[typ].Default)
}

func (d *maskDecoder) record(key layout.Key, old []byte) error {
	t := d.schema.Types[key.Type]
	d.last, d.out = key, key.Append(d.out)
	body := len(d.out)
	if err := d.append(old[:t.Fixed]); err != nil {
		return err
	}
	blob, oldAt := len(t.Lanes), t.Fixed
	for w, groups := range d.take((t.Parts() + 63) / 64) {
		for ; groups != 0; groups &= groups - 1 {
			parts, first := d.take(1), 64*w+8*bits.TrailingZeros8(groups)
			if d.at < 0 || parts[0] == 0 || first+bits.Len8(parts[0]) > t.Parts() {
				return malformed("%s %d has a mask that is cut short, empty or too wide", t.Name, key.ID)
			}
			for set := parts[0]; set != 0; set &= set - 1 {
				part := first + bits.TrailingZeros8(set)
				if part < len(t.Lanes) {
					lane := &t.Lanes[part]
					lane.Store(d.out[body:], d.lane(lane, lane.Load(old)))
					continue
				}
				start := layout.SkipBlobs(old, oldAt, part-blob)
				d.out = append(d.out, old[oldAt:start]...)
				var was []byte
				was, oldAt = layout.Blob(old, start)
				blob = part + 1
				d.splice(was)
			}
		}
	}
	if d.at < 0 {
		return malformed("%s %d has a value that is cut short or does not fit", t.Name, key.ID)
	}
	if err := d.append(old[oldAt:]); err != nil {
		return err
	}
	if err := t.Check(key.ID, d.out[body:]); err != nil {
		return malformed("%w", err)
	}
	return nil
}

// splice appends a changed blob, which is no longer than old and the payload.
func (d *maskDecoder) splice(old []byte) {
	prefix, suffix := d.uvarint(), d.uvarint()
	var middle []byte
	middle, d.at = layout.Blob(d.payload, d.at)
	if n := uint64(len(old)); prefix > n || suffix > n-prefix {
		d.at = -1
		return
	}
	d.out = binary.AppendUvarint(d.out, prefix+uint64(len(middle))+suffix)
	d.out = append(append(append(d.out, old[:prefix]...), middle...), old[len(old)-int(suffix):]...)
}
