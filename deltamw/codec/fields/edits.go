package fields

import (
	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
	rc "github.com/tickdelta/tickdelta/deltamw/internal/rangecoder"
)

// An action says how an edit makes its items.
type action uint8

const (
	keepItems  action = iota // they are copies of old ones
	patchItems               // each is coded against an old one
	addItems                 // each is coded against the new one before it
	noEdit                   // as a context: this is the blob's first edit
)

// edit makes the next n items of a blob. Unless it adds them, it makes them from
// the old items that begin at index from.
type edit struct {
	action  action
	from, n int
}

// appendEdit appends e, or lengthens the last edit if e carries it on.
func appendEdit(edits []edit, e edit) []edit {
	if e.n == 0 {
		return edits
	}
	if len(edits) > 0 {
		last := &edits[len(edits)-1]
		if last.action == e.action && (e.action == addItems || last.from+last.n == e.from) {
			last.n += e.n
			return edits
		}
	}
	return append(edits, e)
}

// editModel is what is known of how one blob of a type is edited.
type editModel struct {
	// adds and patches spell an action, by the action before it.
	adds, patches [noEdit + 1]rc.Prob
	// jumps is by the action before and the action itself.
	jumps [noEdit + 1][addItems]rc.Prob
	// toEnd and length are by the action.
	toEnd        [noEdit]rc.Prob
	length       [noEdit]rc.Symbols
	growth, jump rc.Symbols
}

var initialEdits = func() (m editModel) {
	// An action seldom follows itself, and keeping does so only after a jump.
	for before := range m.adds {
		m.adds[before] = rc.NewProb([...]int{1536, 1024, 128, 1536}[before], 1)
		m.patches[before] = rc.NewProb([...]int{2560, 256, 512, 1536}[before], 1)
		fill(m.jumps[before][:], rc.NewProb(768, 1))
	}
	m.jumps[keepItems][keepItems] = rc.NewProb(3968, 1)
	fill(m.length[:], initialNumber)
	m.growth, m.jump = initialNumber, initialNumber
	return m
}()

// editModel returns the index in the memo of a blob's editModel, which it makes on first use.
func (c *coder) editModel(m *partModel) int {
	if m.latest == 0 {
		c.next.edits = append(editBuffers.room(c.next.edits, 1), initialEdits)
		m.latest = uint64(len(c.next.edits))
	}
	return int(m.latest) - 1
}

// script is how far the edits of one blob have come.
type script struct {
	// model is an index, because nested blobs may move the memo's models.
	model int
	// had and count are the numbers of old and of new items.
	had, count int
	// made is the number of new items so far, and next the old item after the last one used.
	made, next int
	before     action
	// planned has the encoder's remaining edits.
	planned []edit
}

// startScript codes the number of new items. Each takes at least a byte of the limit.
func (c *coder) startScript(model, had, count int, planned []edit) script {
	growth := unzigzag(c.number(&c.next.edits[model].growth, zigzag(int64(count-had))))
	total := uint64(had) + uint64(growth)
	if c.decoding && !c.room(total) {
		return script{}
	}
	return script{model: model, had: had, count: int(total), before: noEdit, planned: planned}
}

// nextEdit codes one edit. It returns false when the blob is complete or coding has failed.
func (c *coder) nextEdit(s *script) (e edit, ok bool) {
	if s.made == s.count || c.err != nil {
		return e, false
	}
	if s.had == 0 {
		s.made = s.count
		return edit{action: addItems, n: s.count}, true
	}
	if !c.decoding {
		e, s.planned = s.planned[0], s.planned[1:]
	}
	m := &c.next.edits[s.model]
	switch {
	case c.flag(&m.adds[s.before], e.action == addItems):
		e.action = addItems
	case c.flag(&m.patches[s.before], e.action == patchItems):
		e.action = patchItems
	}
	most := s.count - s.made
	if e.action != addItems {
		from := int64(s.next)
		if c.flag(&m.jumps[s.before][e.action], e.from != s.next) {
			from += unzigzag(c.number(&m.jump, zigzag(int64(e.from-s.next))))
		}
		if from < 0 || from >= int64(s.had) {
			c.fail(malformed("an edit begins outside the old string or list"))
			return e, false
		}
		e.from = int(from)
		most = min(most, s.had-e.from)
	}
	e.n = c.editLength(m, e, most)
	s.made += e.n
	s.before = e.action
	if e.action != addItems {
		s.next = e.from + e.n
	}
	return e, c.err == nil
}

// editLength codes the number of an edit's items, which is from 1 to most.
func (c *coder) editLength(m *editModel, e edit, most int) int {
	if most == 1 || c.flag(&m.toEnd[e.action], e.n == most) {
		return most
	}
	more := c.number(&m.length[e.action], uint64(e.n-1))
	if more >= uint64(most) {
		c.fail(malformed("an edit passes the end of a string or list"))
		return 0
	}
	return 1 + int(more)
}

// editedBlob codes text or a list of numbers as edits, and returns the new blob.
func (c *coder) editedBlob(shape *layout.BlobShape, m *partModel, was, is []byte) []byte {
	size := shape.Stride
	had := len(was) / size
	was = was[:had*size] // The values of a baseline are not checked.
	if !c.decoding {
		c.edits = c.matcher.planFlat(c.edits[:0], shape, was, is)
	}
	s := c.startScript(c.editModel(m), had, len(is)/size, c.edits)
	if c.decoding {
		is = c.newBlob(uint64(s.count), size)
	}
	for at := 0; ; at = s.made * size {
		e, ok := c.nextEdit(&s)
		if !ok {
			return is
		}
		end := at + e.n*size
		switch {
		case e.action == addItems:
			c.spell(shape, m, is[:end], at)
		case e.action == patchItems:
			c.patch(shape, m, was[e.from*size:], is[at:end])
		case c.decoding:
			copy(is[at:end], was[e.from*size:])
		}
	}
}
