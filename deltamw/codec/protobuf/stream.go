package protobuf

import (
	"fmt"
	"unsafe"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/internal/blockcheck"
)

func (protobuf) NewEncoder() codec.StreamEncoder { return new(streamEncoder) }
func (protobuf) NewDecoder() codec.StreamDecoder { return new(streamDecoder) }

// sequence is what both ends of a stream keep between blocks.
type sequence struct {
	route  route
	stream uint16 // of the latest message
	// table is nil until a block needs it, so a game without protobuf pays nothing for it.
	table *table
}

func (s *sequence) needTable() *table {
	if s.table == nil {
		s.table = newTable()
		s.table.reset()
	}
	return s.table
}

// advance takes note of a block that has been coded.
func (s *sequence) advance(taken route, block *codec.Block) {
	s.stream = block.Entries[len(block.Entries)-1].Stream
	s.route = taken.leaves(s.route)
	if taken == routeForget {
		s.table = nil
	}
	if s.table != nil && s.table.held() > 2*s.table.size() {
		s.table.trim()
	}
}

func (s *sequence) tableSize() int {
	if s.table == nil {
		return 0
	}
	return s.table.held()
}

type streamEncoder struct {
	sequence
	race       race
	sorter     sorter
	identities identities
	inner      codec.StreamEncoder // the default codec's, or nil until it is needed
	// innerStream is the stream of the latest message that inner has had.
	innerStream uint16
}

func (e *streamEncoder) Size() int {
	size := int(unsafe.Sizeof(*e)) + e.tableSize() + heldBy(e.identities.kinds) + heldBy(e.identities.digests)
	if e.inner != nil {
		size += e.inner.Size()
	}
	if e.race.rival != nil {
		size += e.race.rival.Size()
	}
	return size
}

func (e *streamEncoder) Encode(dst []byte, block *codec.Block) ([]byte, error) {
	if err := blockcheck.Check(block); err != nil {
		return dst, fmt.Errorf("protobuf: %w", err)
	}
	payload, taken, err := e.encode(dst, block)
	if err != nil {
		return dst, err
	}
	payload = markRoute(payload, len(dst), taken, e.route)
	if err := e.race.run(block, taken, len(payload)-len(dst)); err != nil {
		return dst, err
	}
	e.advance(taken, block)
	if e.table == nil {
		e.identities = identities{}
	}
	return payload, nil
}

func (e *streamEncoder) encode(dst []byte, block *codec.Block) ([]byte, route, error) {
	taken := routeDefault
	if e.race.benched() && e.table != nil {
		taken = routeForget
	}
	if !e.race.benched() && e.sorter.expects(block) {
		w := borrowWorkspace()
		defer w.release()
		taken = e.parse(w, block)
		if taken == routeRecords {
			return append(dst, w.records...), taken, nil
		}
		if taken == routeBoth {
			payload, err := e.encodeLoose(dst, w, block)
			return payload, taken, err
		}
	}
	if taken == routeDefault && e.shouldStore(block) {
		return append(dst, block.Bytes...), routeStored, nil
	}
	payload, err := e.encodeInner(dst, block)
	return payload, taken, err
}

// parse chooses a block's route. If that has records, it leaves them coded in w.
func (e *streamEncoder) parse(w *workspace, block *codec.Block) route {
	t := e.needTable()
	w.beginParsing(t, block.Bytes)
	before := w.parser.checkpoint()
	if !e.sorter.parse(&w.parser, block) {
		crowded := len(t.columns) == maxColumns
		w.parser.rollBack(before)
		if crowded {
			return routeForget
		}
		return routeDefault
	}
	e.identities.kinds = extended(e.identities.kinds, len(t.columns))
	if err := w.encodeRecords(t.framing, &e.identities); err != nil {
		e.sorter.distrust()
		return routeForget
	}
	if len(w.parser.loose) > 0 {
		return routeBoth
	}
	return routeRecords
}

func (e *streamEncoder) encodeLoose(dst []byte, w *workspace, block *codec.Block) ([]byte, error) {
	w.loose.Reset()
	for _, v := range w.parser.loose {
		w.loose.Add(v.stream, 0, block.Bytes[v.start:v.end])
	}
	var err error
	w.loosePayload, err = e.encodeInner(w.loosePayload[:0], &w.loose)
	return joinBoth(dst, w.loosePayload, w.records), err
}

func (e *streamEncoder) encodeInner(dst []byte, block *codec.Block) ([]byte, error) {
	if e.inner == nil {
		e.inner = fallback.NewEncoder()
	}
	e.innerStream = block.Entries[len(block.Entries)-1].Stream
	return e.inner.Encode(dst, block)
}

// shouldStore reports whether a block is a single message of noise that is cheaper to send by
// routeStored. The default codec would add a byte of its own, and a marker or the message's
// stream would have to be sent on top of that.
func (e *streamEncoder) shouldStore(block *codec.Block) bool {
	lone := len(block.Entries) == 1 && block.Entries[0].Tick == 0 && block.Entries[0].Stream == e.stream
	detour := e.route != routeDefault || e.innerStream != e.stream
	return lone && detour && e.sorter.seemsNoise(block.Bytes)
}

type streamDecoder struct {
	sequence
	inner codec.StreamDecoder
}

func (d *streamDecoder) Size() int {
	size := int(unsafe.Sizeof(*d)) + d.tableSize()
	if d.inner != nil {
		size += d.inner.Size()
	}
	return size
}

func (d *streamDecoder) Decode(block *codec.Block, payload []byte, limit int) error {
	block.Reset()
	taken, payload := cutRoute(payload, d.route)
	var err error
	switch {
	case taken == routeRecords || taken == routeBoth:
		err = d.decodeRecords(block, taken, payload, min(limit, maxSource))
	case taken != routeStored:
		err = d.decodeInner(block, payload, limit)
	case len(payload) > limit:
		err = errTooLarge
	default:
		block.Add(d.stream, 0, payload)
	}
	if err != nil {
		return err
	}
	d.advance(taken, block)
	return nil
}

func (d *streamDecoder) decodeRecords(block *codec.Block, taken route, payload []byte, limit int) error {
	w := borrowWorkspace()
	defer w.release()
	w.loose.Reset()
	if taken == routeBoth {
		loosePayload, records, err := cutSized(payload)
		if err != nil {
			return err
		}
		if err := d.decodeInner(&w.loose, loosePayload, limit); err != nil {
			return err
		}
		payload = records
	}
	out := output{bytes: block.Bytes, end: limit, block: true, entries: block.Entries, loose: w.loose}
	if err := w.decodeRecords(d.needTable(), payload, out); err != nil {
		return err
	}
	block.Bytes = w.coder.output.bytes
	block.Entries = w.coder.output.entries
	return nil
}

func (d *streamDecoder) decodeInner(block *codec.Block, payload []byte, limit int) error {
	if d.inner == nil {
		d.inner = fallback.NewDecoder()
	}
	return d.inner.Decode(block, payload, limit)
}
