package schematest

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/schema"
)

// Struct has the values of each field of an entity or a struct, and nil for null.
type Struct [][]any

// Entry is one of the values of a map. They are in the order of their keys.
type Entry struct {
	Key    any
	Values []any
}

// changed returns a copy of old in which one field in oneIn has changed.
func (w *World) changed(fields []schema.Field, old Struct, oneIn int) Struct {
	now := slices.Clone(old)
	for i, f := range fields {
		if w.rng.IntN(oneIn) != 0 {
			continue
		}
		switch {
		case f.Key != "":
			now[i] = w.entries(f, old[i])
		case f.List && f.Kind == schema.Struct:
			now[i] = w.items(f, old[i])
		default:
			now[i] = w.values(f, old[i])
		}
		if f.Optional && w.rng.IntN(3) == 0 {
			now[i] = nil
		}
	}
	return now
}

func (w *World) values(f schema.Field, old []any) []any {
	n := max(f.Len, 1)
	if f.List {
		n *= w.rng.IntN(5)
	}
	values := make([]any, n)
	for i := range values {
		switch {
		case i >= len(old):
			values[i] = w.value(f, nil)
		case n == 1 || w.rng.IntN(2) == 0:
			values[i] = w.value(f, old[i])
		default:
			values[i] = old[i]
		}
	}
	return values
}

// items edits a list of structs: some items go, some change, some come, and two may swap.
func (w *World) items(f schema.Field, old []any) []any {
	items := []any{}
	for _, item := range old {
		switch w.rng.IntN(4) {
		case 0:
		case 1:
			items = append(items, w.value(f, item))
		default:
			items = append(items, item)
		}
	}
	for range w.rng.IntN(3) {
		items = slices.Insert(items, w.rng.IntN(len(items)+1), w.value(f, nil))
	}
	if len(items) > 1 && w.rng.IntN(4) == 0 {
		other := w.rng.IntN(len(items))
		items[0], items[other] = items[other], items[0]
	}
	return items
}

func (w *World) entries(f schema.Field, old []any) []any {
	entries := []any{}
	for _, each := range old {
		entry := each.(Entry)
		switch w.rng.IntN(4) {
		case 0:
		case 1:
			entries = append(entries, Entry{entry.Key, w.values(f, entry.Values)})
		default:
			entries = append(entries, entry)
		}
	}
	for range w.rng.IntN(3) {
		entries = append(entries, Entry{w.value(schema.Field{Kind: f.Key, Bits: f.KeyBits}, nil), w.values(f, nil)})
	}
	slices.SortStableFunc(entries, compareEntries)
	return slices.CompactFunc(entries, func(a, b any) bool { return compareEntries(a, b) == 0 })
}

func compareEntries(a, b any) int {
	other := b.(Entry).Key
	switch key := a.(Entry).Key.(type) {
	case int64:
		return cmp.Compare(key, other.(int64))
	case uint64:
		return cmp.Compare(key, other.(uint64))
	default:
		return cmp.Compare(key.(string), other.(string))
	}
}

func unitOf(f schema.Field) time.Duration {
	return map[string]time.Duration{"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond}[f.Unit]
}

func (w *World) value(f schema.Field, old any) any {
	rng := w.rng
	switch f.Kind {
	case schema.Bool:
		return rng.IntN(2) == 0
	case schema.Int:
		was, _ := old.(int64)
		unused := 64 - f.Bits
		return pick(rng, 0, math.MinInt64, math.MaxInt64, int64(rng.Uint64()), (was+3)<<unused, -1) >> unused
	case schema.Uint:
		was, _ := old.(uint64)
		unused := 64 - f.Bits
		return pick(rng, 0, math.MaxUint64, rng.Uint64(), (was+3)<<unused) >> unused
	case schema.Float32:
		was, _ := old.(float32)
		odd := pick(rng, 0, 1, 1<<31, 0x7f800000, 0xff800000, 0x7f800001, 0xffc00000, 0x7f7fffff, rng.Uint32())
		return pick(rng, math.Float32frombits(odd), was+1.5, was+0.1, float32(rng.IntN(200)-100), float32(rng.Int32()>>rng.IntN(31)))
	case schema.Float64:
		was, _ := old.(float64)
		odd := pick(rng, 0, 1, 1<<63, 0x7ff<<52, 0xfff<<52, 0x7ff<<52|1, math.MaxUint64, rng.Uint64())
		return pick(rng, math.Float64frombits(odd), was+1.5, was+0.1, float64(rng.IntN(200)-100), float64(rng.Int64()>>rng.IntN(63)))
	case schema.Quantized:
		return pick(rng, f.Min, f.Max, f.Min+rng.Float64()*(f.Max-f.Min))
	case schema.Angle:
		return pick(rng, 0, -1e-12, 2*math.Pi, 20*rng.NormFloat64())
	case schema.Time:
		was, _ := old.(time.Time)
		return pick(rng, time.Time{}, was.Add(time.Second), time.Unix(rng.Int64N(1<<36)-1<<35, rng.Int64N(1e9)).UTC()).Truncate(unitOf(f))
	case schema.Duration:
		count := w.value(schema.Field{Kind: schema.Int, Bits: f.Bits}, nil).(int64)
		most := int64(math.MaxInt64 / unitOf(f))
		return time.Duration(min(max(count, -most), most)) * unitOf(f)
	case schema.Struct:
		was, found := old.(Struct)
		if !found {
			return w.changed(f.Fields, make(Struct, len(f.Fields)), 1)
		}
		return w.changed(f.Fields, was, 2)
	case schema.Quaternion:
		return pick(rng, [4]float64{0, 0, 0, -1}, [4]float64{1, 1, 0, 0},
			[4]float64{rng.NormFloat64(), rng.NormFloat64(), rng.NormFloat64(), rng.NormFloat64()})
	}
	was, _ := old.(string)
	noise := make([]byte, pick(rng, 1, 3, 3, 10, 10, 140))
	for i := range noise {
		noise[i] = byte(rng.Uint32())
		if w.ASCII {
			noise[i] &= 0x7f
		}
	}
	cut := rng.IntN(len(was) + 1)
	return pick(rng, "", string(noise), was[:cut]+"ab"+was[cut:], was[cut:])
}
