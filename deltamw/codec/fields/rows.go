package fields

import "github.com/tickdelta/tickdelta/deltamw/internal/layout"

// rowLevel is the scratch space for a blob of rows at one depth.
type rowLevel struct {
	// Only the encoder has the new rows, and plans edits.
	old, now layout.Rows
	edits    []edit
	record   record
	changed  partMask
}

// enterRows returns the scratch space for the next depth.
func (c *coder) enterRows() *rowLevel {
	if c.depth == len(c.levels) {
		c.levels = append(c.levels, new(rowLevel))
	}
	c.depth++
	return c.levels[c.depth-1]
}

// leaveRows drops the level's references, since the coder outlives the caller's bytes.
func (c *coder) leaveRows(level *rowLevel) {
	c.depth--
	level.old.Forget()
	level.now.Forget()
	level.record = record{}
}

// rows codes a map, or a list of structs or strings, as edits. place is that of
// the rows' type, and model the index of the blob's editModel.
func (c *coder) rows(shape *layout.BlobShape, place, model int, was, is []byte) {
	level := c.enterRows()
	defer c.leaveRows(level)
	t := shape.Row
	level.record.Type, level.record.place = t, &c.places[place]
	level.old.Index(t, was)
	level.now.Index(t, is)
	if !c.decoding {
		level.edits = c.matcher.planRows(level.edits[:0], shape, &level.old, &level.now)
	}
	s := c.startScript(model, level.old.Len(), level.now.Len(), level.edits)
	start := len(c.out)
	// Patching takes time for the old row's size, however small the new row is.
	patchable := len(was)
	previous, kind := t.Default, uint64(fromDefault)
	for made := 0; ; made = s.made {
		e, ok := c.nextEdit(&s)
		if !ok {
			break
		}
		if e.action == keepItems {
			c.emit(level.old.Run(e.from, e.n))
			previous, kind = level.old.At(e.from+e.n-1), fromNeighbour
			continue
		}
		if e.action == patchItems {
			patchable -= len(level.old.Run(e.from, e.n))
		}
		if patchable < 0 {
			c.fail(malformed("more rows of %s are patched than there were", t.Name))
		}
		for i := 0; i < e.n && c.err == nil; i++ {
			if e.action == patchItems {
				previous = c.row(level, place, changing, level.old.At(e.from+i), made+i)
			} else {
				c.reference = kind
				previous = c.row(level, place, creating, previous, made+i)
			}
			kind = fromNeighbour
		}
	}
	if c.decoding && c.room(1) {
		c.out = layout.CloseBlob(c.out, start)
	}
}

// row codes the new row with that index against old, as an entity without a
// history is coded, and returns it.
func (c *coder) row(level *rowLevel, place, which int, old []byte, index int) []byte {
	r := &level.record
	known := r.start(c.next, which, &level.changed)
	r.old = old
	if c.decoding {
		clear(r.changed)
	} else {
		r.body = level.now.At(index)
		r.Diff(r.changed, old, r.body)
	}
	c.allFlags(r, c.typeModel(place), known)
	entityHistory := len(c.history)
	c.codeLanes(r)
	c.history = c.history[:entityHistory]
	start := len(c.out)
	c.emit(c.lanes)
	c.blobs(r)
	if c.decoding {
		return c.out[start:]
	}
	return r.body
}
