package layout

import (
	"bytes"
	"cmp"
)

// BodySize returns the size of the body that b begins with, or a negative
// number if it is cut short.
func (t *Type) BodySize(b []byte) int {
	if len(b) < t.Fixed {
		return -1
	}
	return SkipBlobs(b, t.Fixed, len(t.Blobs))
}

// CompareKeys orders two rows of a map: integer keys by value, and strings byte by byte.
func (t *Type) CompareKeys(a, b []byte) int {
	key := &t.Fields[0]
	if len(key.Value) == 0 {
		x, _ := Blob(a, t.Fixed)
		y, _ := Blob(b, t.Fixed)
		return bytes.Compare(x, y)
	}
	lane := &key.Value[0]
	if lane.Class == Signed {
		return cmp.Compare(lane.Extend(lane.Load(a)), lane.Extend(lane.Load(b)))
	}
	return cmp.Compare(lane.Load(a), lane.Load(b))
}

// Rows indexes the rows in a blob. Its memory is reused by each Index.
type Rows struct {
	blob []byte
	// starts has the offset of each row, and then the end of the last.
	starts []int
}

// Index finds the rows of type t in blob. It stops at one that is cut short.
func (r *Rows) Index(t *Type, blob []byte) {
	r.blob = blob
	r.starts = append(r.starts[:0], 0)
	for at := 0; at < len(blob); {
		size := t.BodySize(blob[at:])
		if size < 0 {
			return
		}
		at += size
		r.starts = append(r.starts, at)
	}
}

// Forget drops the reference to the blob.
func (r *Rows) Forget() { r.blob = nil }

// Len returns the number of rows.
func (r *Rows) Len() int { return len(r.starts) - 1 }

// At returns row i.
func (r *Rows) At(i int) []byte { return r.Run(i, 1) }

// Run returns the bytes of n rows, from row i on.
func (r *Rows) Run(i, n int) []byte { return r.blob[r.starts[i]:r.starts[i+n]] }
