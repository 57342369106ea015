package schema

import (
	"fmt"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
)

// openBody is an entity's body, or a row, that is being built. Its blobs are
// apart until it ends, so that they can be set in any order.
type openBody struct {
	// typ is nil between bodies, and serial counts the bodies that have ended.
	typ    *recordType
	serial uint64
	lanes  []byte
	blobs  [][]byte
	// lastRows has, for each blob of rows, the row that is not yet in it.
	lastRows []*openBody

	// Scratch space for sorting a map.
	index  layout.Rows
	order  []int
	sorted []byte
}

// begin starts a body with the given lanes, and empty blobs.
func (o *openBody) begin(t *recordType, lanes []byte) {
	o.typ, o.lanes = t, lanes
	for len(o.blobs) < len(t.layout.Blobs) {
		o.blobs = append(o.blobs, nil)
		o.lastRows = append(o.lastRows, nil)
	}
}

// end appends the blobs to dst, which ends with the lanes. It follows finishLists.
func (o *openBody) end(dst []byte) []byte {
	for i := range o.typ.layout.Blobs {
		dst = layout.AppendBlob(dst, o.blobs[i])
		o.blobs[i] = o.blobs[i][:0]
	}
	o.typ = nil
	o.serial++
	return dst
}

// finishLists brings every list and map into its canonical form. It returns the
// first field for which that failed, but ends every open row nonetheless.
func (o *openBody) finishLists() (failed *field, first error) {
	for _, f := range o.typ.lists {
		if culprit, err := o.finishList(f); err != nil && first == nil {
			failed, first = culprit, err
		}
	}
	return failed, first
}

func (o *openBody) finishList(f *field) (*field, error) {
	if f.Count > 1 && f.Len(o.blobs[f.Blob])%f.Count != 0 {
		return f, fmt.Errorf("its values are not a multiple of %d", f.Count)
	}
	if culprit, err := o.closeRow(f); err != nil || !f.Keyed {
		return culprit, err
	}
	return f, o.sortMap(f)
}

// openRow starts the next row of f, after closeRow.
func (o *openBody) openRow(f *field) *openBody {
	if o.lastRows[f.Blob] == nil {
		o.lastRows[f.Blob] = new(openBody)
	}
	row := o.lastRows[f.Blob]
	row.begin(f.row, append(row.lanes[:0], f.Row.Default[:f.Row.Fixed]...))
	return row
}

// closeRow moves the open row of f, if there is one, into its blob.
func (o *openBody) closeRow(f *field) (*field, error) {
	row := o.lastRows[f.Blob]
	if row == nil || row.typ == nil {
		return nil, nil
	}
	culprit, err := row.finishLists()
	o.blobs[f.Blob] = row.end(append(o.blobs[f.Blob], row.lanes...))
	return culprit, err
}

func (o *openBody) sortMap(f *field) error {
	o.index.Index(f.Row, o.blobs[f.Blob])
	o.order = o.order[:0]
	for i := range o.index.Len() {
		o.order = append(o.order, i)
	}
	compare := func(i, j int) int { return f.Row.CompareKeys(o.index.At(i), o.index.At(j)) }
	slices.SortFunc(o.order, compare)
	o.sorted = o.sorted[:0]
	for rank, i := range o.order {
		if rank > 0 && compare(o.order[rank-1], i) == 0 {
			return fmt.Errorf("the key %s was put twice", describeKey(f.row.key().valueIn(o.index.At(i))))
		}
		o.sorted = append(o.sorted, o.index.At(i)...)
	}
	copy(o.blobs[f.Blob], o.sorted)
	return nil
}

func describeKey(key Value) string {
	switch key.field.def.Kind {
	case Int:
		return fmt.Sprint(key.Int())
	case Uint:
		return fmt.Sprint(key.Uint())
	}
	return fmt.Sprintf("%.40q", key.Bytes())
}
