package layout

import "slices"

// secret locates the status lane of a restricted field.
type secret struct {
	// through has the index of the blob to enter at each level of rows.
	through []int
	status  int
}

// noteSecrets records f if it is restricted, and the restricted fields of its rows.
func (t *Type) noteSecrets(f *Field) {
	if f.Restricted {
		t.secrets = append(t.secrets, secret{status: f.Start})
	}
	if f.Row == nil {
		return
	}
	for _, inner := range f.Row.secrets {
		t.secrets = append(t.secrets, secret{slices.Concat([]int{f.Blob}, inner.through), inner.status})
	}
}

// HidesMore reports whether one valid body of an entity shows a field that a later one hides.
func (t *Type) HidesMore(earlier, later []byte) bool {
	for _, s := range t.secrets {
		if t.sight(later, s) == withheld && t.sight(earlier, s) == shown {
			return true
		}
	}
	return false
}

// sight is what a body has of a restricted field. A view hides a field in all rows or in none.
type sight int

const (
	absent sight = iota
	shown
	withheld
)

func (t *Type) sight(body []byte, s secret) sight {
	if len(s.through) == 0 {
		if body[s.status] == Hidden {
			return withheld
		}
		return shown
	}
	row := t.Blobs[s.through[0]].Row
	rows, _ := Blob(body, SkipBlobs(body, t.Fixed, s.through[0]))
	// The members of a null struct look shown, so a later row may know better.
	found := absent
	for len(rows) > 0 && found != withheld {
		found = max(found, row.sight(rows, secret{s.through[1:], s.status}))
		rows = rows[row.BodySize(rows):]
	}
	return found
}
