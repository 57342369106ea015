package layout

import "fmt"

// Check returns an error that names the cause unless state is a canonical snapshot.
func (s *Schema) Check(state []byte) error {
	var c Cursor
	for c.Open(s, state); !c.Done(); c.Next() {
		if err := s.Types[c.Type].Check(c.ID, c.Body()); err != nil {
			return err
		}
	}
	return c.Err
}

// Check checks the values of a body whose framing is sound.
func (t *Type) Check(id uint64, body []byte) error {
	if len(t.constrained) == 0 {
		return nil
	}
	return t.check(id, body)
}

func (t *Type) check(id uint64, body []byte) error {
	if f, fault := t.fault(body); fault != "" {
		return fmt.Errorf("%w: %s %d, field %s: %s", ErrMalformed, t.Name, id, f.Name, fault)
	}
	return nil
}

// fault returns the first field that is not valid, if any, and what is wrong with it.
func (t *Type) fault(body []byte) (*Field, string) {
	blob, at := 0, t.Fixed
	for _, f := range t.constrained {
		at = SkipBlobs(body, at, f.Blob-blob)
		blob = f.Blob
		blobs := body[at:SkipBlobs(body, at, f.BlobEnd-f.Blob)]
		if fault := f.fault(body, blobs); fault != "" {
			return f, fault
		}
		if f.Row == nil {
			continue
		}
		rows, _ := Blob(blobs, 0)
		if inner, fault := f.faultInRows(rows); fault != "" {
			return inner, fault
		}
	}
	return nil, ""
}

const cutItem = "the list ends inside an item"

func (f *Field) faultInRows(rows []byte) (*Field, string) {
	for previous := []byte(nil); len(rows) > 0; {
		size := f.Row.BodySize(rows)
		if size < 0 {
			return f, cutItem
		}
		row := rows[:size]
		if inner, fault := f.Row.fault(row); fault != "" {
			return inner, fault
		}
		if f.Keyed && previous != nil && f.Row.CompareKeys(previous, row) >= 0 {
			return f, "a key is out of order or given twice"
		}
		previous, rows = row, rows[size:]
	}
	return nil, ""
}

// fault says what is wrong with the field itself, if anything.
func (f *Field) fault(body, blobs []byte) string {
	values := body[f.Values:f.End]
	if f.HasStatus() {
		switch status := body[f.Start]; {
		case status == Present && f.Optional, status == 0 && !f.Optional:
		case status == 0, status == Hidden && f.Restricted:
			if !allZero(values) || !allZero(blobs) {
				return "it is null or hidden, yet holds a value"
			}
			return ""
		default:
			return "its status byte is not valid"
		}
	}
	if f.List && f.Row == nil {
		values, _ = Blob(blobs, 0)
		if n := f.Len(values); n < 0 || n%f.Count != 0 || f.ValueSize > 0 && n*f.ValueSize != len(values) {
			return cutItem
		}
	}
	for ; f.ValueSize > 0 && len(values) > 0; values = values[f.ValueSize:] {
		for i := range f.Value {
			if lane := &f.Value[i]; !lane.Holds(lane.Load(values)) {
				return "a value is out of range"
			}
		}
	}
	return ""
}

// Len counts the field's values or rows in b. It is negative if one is cut short.
func (f *Field) Len(b []byte) int {
	if f.ValueSize > 0 {
		return len(b) / f.ValueSize
	}
	n := 0
	for ; len(b) > 0; n++ {
		size := f.ItemSize(b)
		if size < 0 {
			return -1
		}
		b = b[size:]
	}
	return n
}

// ItemSize returns the size of the value or row that b begins with. It is
// negative if a string or a row is cut short.
func (f *Field) ItemSize(b []byte) int {
	switch {
	case f.ValueSize > 0:
		return f.ValueSize
	case f.Row != nil:
		return f.Row.BodySize(b)
	}
	return SkipBlobs(b, 0, 1)
}

func allZero(b []byte) bool {
	for _, v := range b {
		if v != 0 {
			return false
		}
	}
	return true
}
