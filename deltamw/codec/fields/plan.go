package fields

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"

	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
)

// What the encoder expects things to cost, in bits.
const (
	jumpBits = 20
	// letterBits is for a byte of text that is spelt out.
	letterBits = 6
	// An unchanged number in a patch costs about half a bit, so this many pay for two edits.
	numbersPerKeep = 32
)

// planFlat appends the edits that turn text or a list of numbers into another.
func (m *matcher) planFlat(edits []edit, shape *layout.BlobShape, was, is []byte) []edit {
	size := shape.Stride
	s := search{size: size, leastRun: max(numbersPerKeep*int(shape.Width)/size, 1), leastGain: 2 * jumpBits, patience: 3}
	made, next := 0, 0
	for _, found := range m.find(was, is, s) {
		gap := is[made*size : found.to*size]
		patch := planPatch(shape, was, gap, next, found.from)
		edits = appendEdit(edits, patch)
		edits = appendEdit(edits, edit{action: addItems, n: found.to - made - patch.n})
		edits = appendEdit(edits, edit{keepItems, found.from, found.n})
		made, next = found.to+found.n, found.from+found.n
	}
	return edits
}

// planPatch returns the edit that patches the first items of a gap between two
// matches, which is empty if adding them is cheaper. next and resume are the old
// indexes at which the one match ends and the other begins.
func planPatch(shape *layout.BlobShape, was, gap []byte, next, resume int) edit {
	size := shape.Stride
	items := len(gap) / size
	end := resume
	if end < next {
		end = len(was) / size
	}
	best, most := edit{}, 0
	for _, e := range [...]edit{{patchItems, next, min(items, end-next)}, {patchItems, resume - items, items}} {
		if e.from < 0 || e.n == 0 || e == best {
			continue
		}
		saving := patchSaving(shape, was[e.from*size:], gap[:e.n*size])
		if e.from != next {
			saving -= jumpBits
		}
		if saving > most {
			best, most = e, saving
		}
	}
	return best
}

// patchSaving guesses how many bits fewer it takes to patch was into is than to add is.
func patchSaving(shape *layout.BlobShape, was, is []byte) int {
	patched := distanceInBits(was, is)
	if shape.Text {
		return letterBits*len(is) - patched
	}
	// Patching also saves a jump past the old items, and wins a tie.
	added := distanceInBits(nil, is[:shape.Stride]) + distanceInBits(is, is[shape.Stride:])
	return added + jumpBits/2 - patched
}

// planRows appends the edits that turn old rows into new ones. It patches no old row twice.
func (m *matcher) planRows(edits []edit, shape *layout.BlobShape, old, now *layout.Rows) []edit {
	if shape.Keyed {
		return planMap(edits, shape.Row, old, now)
	}
	if old.Len() == 0 || now.Len() == 0 {
		return edits
	}
	m.oldTokens = appendTokens(m.oldTokens[:0], old)
	m.newTokens = appendTokens(m.newTokens[:0], now)
	m.patched = append(m.patched[:0], make([]bool, old.Len())...)
	// A token that differs gains about 70 bits, so it takes two small rows to pay for a jump.
	s := search{size: tokenSize, leastRun: 1, leastGain: 1}
	if len(now.Run(0, now.Len())) < 4*now.Len() {
		s.leastGain = 100
	}
	p := rowPlanner{Type: shape.Row, old: old, now: now, patched: m.patched, edits: edits}
	made := 0
	for _, found := range m.find(m.oldTokens, m.newTokens, s) {
		if !bytes.Equal(old.Run(found.from, found.n), now.Run(found.to, found.n)) {
			continue // Two rows have one token.
		}
		for ; made < found.to; made++ {
			p.planRow(made, found.from-(found.to-made))
		}
		p.take(edit{keepItems, found.from, found.n})
		made += found.n
	}
	return p.edits
}

// planMap pairs the rows of two maps by their keys.
func planMap(edits []edit, t *layout.Type, old, now *layout.Rows) []edit {
	from := 0
	for i := range now.Len() {
		row := now.At(i)
		for from < old.Len() && t.CompareKeys(old.At(from), row) < 0 {
			from++
		}
		e := edit{patchItems, from, 1}
		if from == old.Len() || t.CompareKeys(old.At(from), row) > 0 {
			e.action = addItems
		} else if bytes.Equal(old.At(from), row) {
			e.action = keepItems
		}
		edits = appendEdit(edits, e)
	}
	return edits
}

// A token stands for a row while equal ones are looked for.
const tokenSize = 8

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func appendTokens(tokens []byte, rows *layout.Rows) []byte {
	for i := range rows.Len() {
		tokens = binary.LittleEndian.AppendUint64(tokens, uint64(crc32.Checksum(rows.At(i), castagnoli))*goldenRatio)
	}
	return tokens
}

// rowPlanner finds, for each row of a list that no old row equals, the old one that it most resembles.
type rowPlanner struct {
	*layout.Type
	old, now *layout.Rows
	patched  []bool
	edits    []edit
	// next is the old row that the next new one is expected to resemble.
	next int
	// usual is what the last row cost, in bits.
	usual int
}

// A row is looked for this many rows around the expected one.
const rowReach = 8

// planRow plans new row i. aligned is the old row that is as far from the next match.
func (p *rowPlanner) planRow(i, aligned int) {
	row := p.now.At(i)
	best := edit{patchItems, p.next, 1}
	expected := p.patchCost(p.next, row)
	cost := expected
	if expected > p.usual+jumpBits/2 {
		// The estimates are rough, so another way must be clearly better.
		least := expected - expected/4
		consider := func(e edit, bits, penalty int) {
			if bits+penalty < least {
				least = bits + penalty
				best, cost = e, bits
			}
		}
		previous := p.Default
		if i > 0 {
			previous = p.now.At(i - 1)
		}
		consider(edit{action: addItems, n: 1}, p.distance(previous, row), 0)
		// The last row moves into the hole when a game removes one in constant time.
		for _, from := range [...]int{aligned, p.old.Len() - 1} {
			consider(edit{patchItems, from, 1}, p.patchCost(from, row), jumpBits/2)
		}
		for from := p.next - rowReach; from <= p.next+rowReach; from++ {
			consider(edit{patchItems, from, 1}, p.patchCost(from, row), jumpBits/2)
		}
	}
	if best.action == patchItems {
		p.patched[best.from] = true
		p.usual = min(cost, 2*p.usual+jumpBits)
	}
	p.take(best)
	if best.action == patchItems && best.from == aligned {
		p.next = aligned + 1
	}
}

// take appends an edit. A few rows from far away do not change where the others are expected.
func (p *rowPlanner) take(e edit) {
	p.edits = appendEdit(p.edits, e)
	if e.action != addItems && (e.n > 2 || max(e.from-p.next, p.next-e.from) <= rowReach) {
		p.next = e.from + e.n
	}
}

// impossible is more bits than any row takes.
const impossible = 1 << 30

func (p *rowPlanner) patchCost(from int, row []byte) int {
	if from < 0 || from >= p.old.Len() || p.patched[from] {
		return impossible
	}
	return p.distance(p.old.At(from), row)
}

// distance guesses the bits that it takes to code one row against another.
func (p *rowPlanner) distance(old, row []byte) int {
	cost := distanceInBits(old[:p.Fixed], row[:p.Fixed])
	oldAt, at := p.Fixed, p.Fixed
	for range p.Blobs {
		var was, is []byte
		was, oldAt = layout.Blob(old, oldAt)
		is, at = layout.Blob(row, at)
		if !bytes.Equal(was, is) {
			head, tail := layout.CommonEnds(was, is)
			cost += jumpBits/2 + letterBits*min(len(is)-head-tail, 1<<20)
			cost = min(cost, impossible/4)
		}
	}
	return cost
}
