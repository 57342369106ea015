package vcdiff

import "sync"

const (
	// maxWindow is half of what xdelta3 will decode in one window.
	maxWindow = 8 << 20
	// maxSource keeps every address within 31 bits.
	maxSource = 1 << 30
)

// Encode appends to dst a delta that rebuilds target from source, in plain RFC
// 3284 with the default code table. It takes time in proportion to its inputs.
// Of a source over 1 GiB it uses the first GiB.
func Encode(dst, source, target []byte) []byte {
	return encodeWindows(dst, source[:min(len(source), maxSource)], target, maxWindow)
}

var encoders = sync.Pool{New: func() any { return new(encoder) }}

func encodeWindows(dst, source, target []byte, windowSize int) []byte {
	e := encoders.Get().(*encoder)
	defer encoders.Put(e)
	e.matcher.setSource(source)
	defer e.matcher.forgetInputs()

	dst = append(append(dst, magic...), standardVersion, 0)
	// An empty target gets a window too, because xdelta3 refuses a file without one.
	for start := 0; start == 0 || start < len(target); start += windowSize {
		part := target[start:][:min(windowSize, len(target)-start)]
		dst = e.appendWindow(dst, len(source), part, e.matcher.parse(part, start))
	}
	return dst
}

type encoder struct {
	matcher                       matcher
	cache                         addressCache
	data, instructions, addresses []byte
	// loneCopy says that the last opcode is a 4-byte copy in loneMode, which can
	// still be paired with an add of one byte.
	loneCopy bool
	loneMode int
}

func (e *encoder) appendWindow(dst []byte, sourceSize int, target []byte, matches []match) []byte {
	e.writeSections(sourceSize, target, matches)
	if sourceSize == 0 || len(target) == 0 {
		dst = append(dst, 0)
	} else {
		dst = append(appendInt(append(dst, windowSource), sourceSize), 0)
	}
	sections := [...][]byte{e.data, e.instructions, e.addresses}
	size := intSize(len(target)) + 1
	for _, section := range sections {
		size += intSize(len(section)) + len(section)
	}
	dst = append(appendInt(appendInt(dst, size), len(target)), 0)
	for _, section := range sections {
		dst = appendInt(dst, len(section))
	}
	for _, section := range sections {
		dst = append(dst, section...)
	}
	return dst
}

func (e *encoder) writeSections(sourceSize int, target []byte, matches []match) {
	e.data = e.data[:0]
	e.instructions = e.instructions[:0]
	e.addresses = e.addresses[:0]
	e.cache = addressCache{}
	e.loneCopy = false
	done := 0
	for _, m := range matches {
		literals := target[done:m.at]
		if m.address == runAddress {
			e.writeAdd(literals)
			e.writeRun(target[m.at], m.size)
		} else {
			e.writeAddAndCopy(literals, m.size, e.writeAddress(m.address, sourceSize+m.at))
		}
		done = m.end()
	}
	e.writeAdd(target[done:])
}

func (e *encoder) writeAdd(literals []byte) {
	switch size := len(literals); {
	case size == 0:
	case size == 1 && e.loneCopy:
		e.instructions[len(e.instructions)-1] = copyAddOpcode(e.loneMode)
	case size <= maxTableAdd:
		e.instructions = append(e.instructions, addOpcode(size))
	default:
		e.instructions = appendInt(append(e.instructions, addOpcode(0)), size)
	}
	e.data = append(e.data, literals...)
	e.loneCopy = false
}

func (e *encoder) writeRun(value byte, size int) {
	e.instructions = appendInt(append(e.instructions, runOpcode), size)
	e.data = append(e.data, value)
}

func (e *encoder) writeAddAndCopy(literals []byte, size, mode int) {
	// Pairing the add with the copy before it is as good, and leaves this copy free to pair.
	if opcode, ok := addCopyOpcode(len(literals), size, mode); ok && (len(literals) > 1 || !e.loneCopy) {
		e.instructions = append(e.instructions, opcode)
		e.data = append(e.data, literals...)
		e.loneCopy = false
		return
	}
	e.writeAdd(literals)
	if size <= maxTableCopy {
		e.instructions = append(e.instructions, copyOpcode(size, mode))
	} else {
		e.instructions = appendInt(append(e.instructions, copyOpcode(0, mode)), size)
	}
	e.loneCopy = size == minTableCopy
	e.loneMode = mode
}

// writeAddress writes an address in its shortest mode, and returns that mode.
func (e *encoder) writeAddress(address, here int) int {
	mode, value := modeSelf, address
	if here-address < value {
		mode = modeHere
		value = here - address
	}
	for slot, near := range e.cache.near {
		if uint(address-near) < uint(value) {
			mode = modeNear + slot
			value = address - near
		}
	}
	// The address modes of the "same" cache have fewer paired opcodes than the others, so one
	// is used only if it is strictly shorter.
	if slot := address % len(e.cache.same); value >= 0x80 && e.cache.same[slot] == address {
		mode = modeSame + slot/256
		e.addresses = append(e.addresses, byte(slot))
	} else {
		e.addresses = appendInt(e.addresses, value)
	}
	e.cache.update(address)
	return mode
}
