// Package schemadiff explains how two schemas differ. The handshake compares
// hashes and stops at the first conflict; this has both definitions, and so
// names every change.
package schemadiff

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tickdelta/tickdelta/deltamw/schema"
)

// Change is one difference between two schemas.
type Change struct {
	// Path names a type or a field, such as player.bag.count.
	Path string
	What string
	// Breaks is set if ends with the two schemas cannot agree.
	Breaks bool
}

func (c Change) String() string {
	verdict := "ok"
	if c.Breaks {
		verdict = "BREAKS"
	}
	return fmt.Sprintf("%-6s  %s: %s", verdict, c.Path, c.What)
}

// Compare returns what changed from old to next.
func Compare(old, next *schema.Schema) []Change {
	var r report
	r.compareLists(place{}, asFields(old), asFields(next))
	return r.changes
}

// asFields gives each type the form of a field, since lists of both follow the same rules.
func asFields(s *schema.Schema) (fields []schema.Field) {
	for _, t := range s.Types() {
		fields = append(fields, schema.Field{Name: t.Name, Fields: t.Fields})
	}
	return fields
}

// place is where a list of types or of fields lies.
type place struct {
	prefix string
	// inStruct is set where the ends must have the same fields, and not only begin alike.
	inStruct bool
}

type report struct{ changes []Change }

func (r *report) add(breaks bool, path, format string, args ...any) {
	r.changes = append(r.changes, Change{path, fmt.Sprintf(format, args...), breaks})
}

func (r *report) compareLists(at place, old, next []schema.Field) {
	pairs := pair(old, next)
	moved := pairs.moved()
	for i, f := range old {
		path := at.prefix + f.Name
		j, kept := pairs.inNext[i]
		switch {
		case kept:
			if next[j].Name != f.Name {
				r.add(true, path, "renamed to %s, or replaced by it", next[j].Name)
			}
			if moved[i] {
				r.add(true, path, "moved from place %d to %d", i+1, j+1)
			}
			r.compareFields(path, f, next[j])
		case at.inStruct:
			r.add(true, path, "removed from a struct; keep it, and leave it at its default")
		case i < max(len(next), pairs.oldEnd):
			r.add(true, path, "removed, so another takes its place; keep it, unused")
		case at.prefix == "":
			r.add(false, path, "removed from the end; old clients get no such entities")
		default:
			r.add(false, path, "removed from the end; old clients read its default")
		}
	}
	for j, f := range next {
		path := at.prefix + f.Name
		switch {
		case pairs.paired[j]:
		case at.inStruct:
			r.add(true, path, "added to a struct, which cannot grow; append a field to the type instead")
		case j < max(len(old), pairs.nextEnd):
			r.add(true, path, "added in the place of another; put it last")
		default:
			r.add(false, path, "appended; old clients do not get it")
		}
	}
}

func (r *report) compareFields(path string, old, next schema.Field) {
	if old.Kind != next.Kind {
		// The options differ too, but only because the kind does.
		r.add(true, path, "kind changed from %s to %s", old.Kind, next.Kind)
		return
	}
	after := optionsOf(next)
	for i, before := range optionsOf(old) {
		if before.value != after[i].value {
			r.add(before.agreed, path, "%s changed from %v to %v", before.key, before.value, after[i].value)
		}
	}
	// Who sees a restricted field is up to the server, but a restriction changes the layout.
	if audience(old) != audience(next) {
		r.add(len(old.Visible) == 0 || len(next.Visible) == 0, path, "visible changed from %s to %s", audience(old), audience(next))
	}
	r.compareLists(place{path + ".", old.Kind == schema.Struct}, old.Fields, next.Fields)
}

// option is one key of a field in a schema file.
type option struct {
	key   string
	value any
	// agreed is set if both ends must have the same value.
	agreed bool
}

func optionsOf(f schema.Field) []option {
	return []option{
		{"bits", f.Bits, true},
		{"min", f.Min, true},
		{"max", f.Max, true},
		{"step", f.Step, true},
		// Other kinds have a turn only to be interpolated.
		{"turn", f.Turn, f.Kind == schema.Angle},
		{"unit", f.Unit, true},
		// An array of one is stored as its value is.
		{"len", max(f.Len, 1), true},
		{"list", f.List, true},
		{"key", cmp.Or(f.Key, "none"), true},
		{"key_bits", f.KeyBits, true},
		{"optional", f.Optional, true},
		{"clamp", f.Clamp, false},
		{"interpolate", cmp.Or(f.Interpolate, "the default"), false},
	}
}

func audience(f schema.Field) string {
	if len(f.Visible) == 0 {
		return "everyone"
	}
	return "[" + strings.Join(slices.Compact(slices.Sorted(slices.Values(f.Visible))), ", ") + "]"
}
