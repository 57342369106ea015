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
	blob, at := 0, t.Fixed
	for _, f := range t.constrained {
		start := SkipBlobs(body, at, f.Blob-blob)
		blob, at = f.BlobEnd, SkipBlobs(body, start, f.BlobEnd-f.Blob)
		if fault := f.fault(body, body[start:at]); fault != "" {
			return fmt.Errorf("%w: %s %d, field %s: %s", ErrMalformed, t.Name, id, f.Name, fault)
		}
	}
	return nil
}

// fault says what is wrong with the field, if anything.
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
	if f.List {
		values, _ = Blob(blobs, 0)
		if n := f.Len(values); n < 0 || n%f.Count != 0 || f.ValueSize > 0 && n*f.ValueSize != len(values) {
			return "the list ends inside an item"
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

// Len counts the field's values in b. It is negative if a string is cut short.
func (f *Field) Len(b []byte) int {
	if f.ValueSize > 0 {
		return len(b) / f.ValueSize
	}
	n := 0
	for at := 0; at != len(b); n++ {
		if _, at = Blob(b, at); at < 0 {
			return -1
		}
	}
	return n
}

func allZero(b []byte) bool {
	for _, v := range b {
		if v != 0 {
			return false
		}
	}
	return true
}
