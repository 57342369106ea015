package stream

import (
	"encoding/binary"
	"math/bits"
)

const (
	// window is the greatest distance from a byte back to its source.
	window = 32 << 10
	// maxRun is the most literal bytes that one event brings.
	maxRun = 2 << 10
	// maxGap is the most bytes that one symbol passes over.
	maxGap = 64

	// margin lies before the oldest source and after the newest byte, so that
	// contexts and wide loads need no test.
	margin = 128
	// capacity leaves 8 KB to fill between two slides of the window.
	capacity = margin + window + 8<<10 + margin
)

// history holds the latest messages, each followed by a separator. Beside its
// value, each byte has a mark and a step, which say how it came about.
type history struct {
	values [capacity]byte
	marks  [capacity]byte
	steps  [capacity]byte // of hot bytes: the last difference that was not zero
	pos    int            // where the next byte goes
	slid   uint32         // how far the planes have moved down, modulo 1<<32
}

// reach returns the greatest distance that is valid at pos.
func (h *history) reach(pos int) int { return min(pos-margin, window) }

// hasRoom reports whether n more bytes fit.
func (h *history) hasRoom(n int) bool { return h.pos+n <= capacity-margin }

// slide drops what has left the window, and returns how far the rest moved.
// Values up to end are kept: an encoder has some that it has yet to code.
func (h *history) slide(end int) int {
	shift := h.pos - window - margin
	copy(h.values[:], h.values[shift:end])
	copy(h.marks[:], h.marks[shift:h.pos])
	copy(h.steps[:], h.steps[shift:h.pos])
	h.pos -= shift
	h.slid += uint32(shift)
	return shift
}

// here returns the position of the next byte in the whole sequence, modulo 1<<32.
func (h *history) here() uint32 { return h.slid + uint32(h.pos) }

func (h *history) putSeparator() {
	h.values[h.pos] = 0
	h.marks[h.pos] = markSeparator
	h.pos++
}

// gap describes the cold bytes that a copy takes before its next stop.
type gap struct {
	size int
	warm int  // how many of them are warm
	wall bool // the stop is a separator, or as far as a gap goes, and not a hot byte
}

const (
	eachByte = 0x0101010101010101
	byteTops = 0x80 * eachByte
)

func load64(plane *[capacity]byte, i int) uint64 {
	return binary.LittleEndian.Uint64(plane[i : i+8])
}

func load32(plane *[capacity]byte, i int) uint32 {
	return binary.LittleEndian.Uint32(plane[i : i+4])
}

// nextGap measures the gap of a copy at h.pos, and copies its marks. It may
// write some beyond the gap, which later bytes replace.
func (h *history) nextGap(distance int) gap {
	var g gap
	source := h.pos - distance
	for most := min(distance, maxGap); ; g.size += 8 {
		marks := load64(&h.marks, source+g.size)
		binary.LittleEndian.PutUint64(h.marks[h.pos+g.size:], marks)
		cold := min(bits.TrailingZeros64(marks&byteTops)/8, most-g.size)
		warm := (marks&^byteTops + 0x7F*eachByte) & byteTops
		g.warm += bits.OnesCount64(warm & (1<<(8*uint(cold)) - 1))
		if cold < 8 {
			g.size += cold
			g.wall = g.size == most || h.marks[source+g.size] == markSeparator
			return g
		}
	}
}
