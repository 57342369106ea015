package protobuf

import (
	"errors"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
)

// forge returns a payload that has one record of a kind with some columns, and then the same record again and again.
// Its encoder has all the credit that it needs, as no decoder has.
func forge(columns []shape, present func(kind uint16) []cell, repeats int) []byte {
	t := newTable()
	t.reset()
	kind := t.addColumn(0, 0, shape{form: formKind})
	for i, s := range columns {
		t.addColumn(kind, kind+uint16(i), s)
	}
	c := &coder{table: t, credit: 1 << 30}
	c.matcher.table = t
	c.out.Reset([]byte{firstMarker + byte(routeRecords)})
	t.now++
	c.announce(framing{})
	c.kind(0, kind)
	f := &family{kind: kind}
	for i := range repeats {
		cells := present(kind)
		c.cells = append([]cell{{column: kind, span: uint32(len(cells))}}, cells...)
		c.cursor = 0
		next := step{action: actionKeep}
		if i == 0 {
			next.action = actionBlank
		}
		c.action(f, i == 0, next.action)
		id, outcome := c.take(f, next)
		t.records[id].leader = i == 0
		c.record(kind, id, outcome)
	}
	c.action(f, false, actionEnd)
	c.kind(0, 0)
	return c.out.Finish()
}

func TestAPayloadMustEarnItsWork(t *testing.T) {
	wide := make([]shape, 200)
	for i := range wide {
		wide[i] = shape{form: formVarint, field: uint32(1 + i)}
	}
	nothing := func(uint16) []cell { return nil }
	oneField := func(kind uint16) []cell { return []cell{{column: kind + 1, value: 1}} }
	for name, c := range map[string]struct {
		payload []byte
		limit   int
		want    error
	}{
		"a few empty records":        {forge(wide, nothing, 10), 0, nil},
		"many empty records":         {forge(wide, nothing, 1000), 0, errOverwork},
		"many without columns":       {forge(nil, nothing, 20_000), 0, errOverwork},
		"many with a field":          {forge(wide[:1], oneField, 20_000), 40_000, nil},
		"more than the limit":        {forge(wide[:1], oneField, 20_000), 39_999, errTooLarge},
		"a label in a state":         {forge([]shape{{form: formStream}}, oneField, 1), 100, errMalformed},
		"a loose value that is none": {forge([]shape{{form: formLoose}}, func(kind uint16) []cell { return []cell{{column: kind + 1}} }, 1), 100, errMalformed},
	} {
		if _, _, err := New().Decode(nil, codec.Baseline{}, c.payload, c.limit); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

// A label writes no byte, so nothing else would bound how many a block has.
func TestLabelsAreBounded(t *testing.T) {
	labels := func(kind uint16) []cell { return []cell{{column: kind + 1, value: 1}, {column: kind + 2, value: 1}} }
	message := []shape{{form: formStream}, {form: formTick}}
	for name, c := range map[string]struct {
		payload []byte
		want    error
	}{
		"a full block":          {forge(message, labels, codec.MaxEntries), nil},
		"one message more":      {forge(message, labels, codec.MaxEntries+1), errMalformed},
		"a tick but no message": {forge([]shape{{form: formTick}, {form: formTick}}, labels, 1), errMalformed},
		"two ticks": {forge(append(message, message[1]), func(kind uint16) []cell {
			return append(labels(kind), cell{column: kind + 3, value: 1})
		}, 1), errMalformed},
	} {
		if err := new(streamDecoder).Decode(new(codec.Block), c.payload, 100); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}
