package vcdiff

import "math/bits"

// The file header and window indicators of RFC 3284, section 4, and the two
// bits that xdelta3 adds.
const (
	magic           = "\xd6\xc3\xc4"
	standardVersion = 0
	// openVCDIFFVersion marks open-vcdiff's interleaved and checksummed files.
	openVCDIFFVersion = 'S'

	headerSecondary   = 0x01
	headerCodeTable   = 0x02
	headerApplication = 0x04 // xdelta3

	windowSource  = 0x01
	windowTarget  = 0x02
	windowAdler32 = 0x04 // xdelta3 and open-vcdiff
)

// appendInt writes n in base 128, most significant digit first (section 2).
func appendInt(dst []byte, n int) []byte {
	if n < 0x80 {
		return append(dst, byte(n))
	}
	for shift := 7 * (intSize(n) - 1); shift > 0; shift -= 7 {
		dst = append(dst, byte(n>>shift)|0x80)
	}
	return append(dst, byte(n)&0x7f)
}

func intSize(n int) int { return (bits.Len(uint(n)|1) + 6) / 7 }

// The address modes of section 5.3, for the default cache sizes.
const (
	nearSlots = 4
	samePages = 3

	modeSelf  = 0
	modeHere  = 1
	modeNear  = 2
	modeSame  = modeNear + nearSlots
	modeCount = modeSame + samePages
)

// addressCache remembers the addresses of a window's copies (section 5.1).
type addressCache struct {
	near     [nearSlots]int
	nextNear uint
	same     [samePages * 256]int
}

func (c *addressCache) update(address int) {
	c.near[c.nextNear%nearSlots] = address
	c.nextNear++
	c.same[address%len(c.same)] = address
}

type operation uint8

const (
	opNone operation = iota
	opAdd
	opRun
	opCopy
)

// instruction is half of a code table entry. Size 0 means that the size follows.
type instruction struct {
	op         operation
	size, mode uint8
}

// The sizes that the default code table (section 5.6) has opcodes for.
const (
	maxTableAdd   = 17
	minTableCopy  = 4
	maxTableCopy  = 18
	maxPairedAdd  = 4
	maxPairedCopy = 6

	runOpcode = 0
)

func addOpcode(size int) byte { return byte(1 + size) }

func copyOpcode(size, mode int) byte { return byte(19 + 16*mode + max(size-3, 0)) }

// addCopyOpcode reports whether the pair has an opcode.
func addCopyOpcode(addSize, copySize, mode int) (byte, bool) {
	switch {
	case addSize < 1 || addSize > maxPairedAdd || copySize < minTableCopy || copySize > maxPairedCopy:
		return 0, false
	case mode < modeSame:
		return byte(163 + 12*mode + 3*(addSize-1) + copySize - minTableCopy), true
	}
	return byte(235 + 4*(mode-modeSame) + addSize - 1), copySize == minTableCopy
}

// copyAddOpcode is for a copy of 4 bytes and then an add of 1.
func copyAddOpcode(mode int) byte { return byte(247 + mode) }

// codeTable is the inverse of the functions above.
var codeTable = func() (table [256][2]instruction) {
	table[runOpcode][0] = instruction{op: opRun}
	for size := range maxTableAdd + 1 {
		table[addOpcode(size)][0] = instruction{op: opAdd, size: uint8(size)}
	}
	for mode := range modeCount {
		copyOf := func(size int) instruction { return instruction{opCopy, uint8(size), uint8(mode)} }
		table[copyOpcode(0, mode)][0] = copyOf(0)
		for size := minTableCopy; size <= maxTableCopy; size++ {
			table[copyOpcode(size, mode)][0] = copyOf(size)
			for add := range maxPairedAdd + 1 {
				if opcode, ok := addCopyOpcode(add, size, mode); ok {
					table[opcode] = [2]instruction{{op: opAdd, size: uint8(add)}, copyOf(size)}
				}
			}
		}
		table[copyAddOpcode(mode)] = [2]instruction{copyOf(minTableCopy), {op: opAdd, size: 1}}
	}
	return table
}()
