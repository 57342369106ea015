package vcdiff

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/codec"
)

// Decode appends to dst the target that delta rebuilds from source. It appends
// at most limit bytes, or returns [codec.ErrTooLarge]. Every other error wraps
// [codec.ErrMalformed]; one for secondary compression or a custom code table
// wraps [errors.ErrUnsupported] as well. With an error it returns dst as it was.
//
// It also reads the checksums of xdelta3 and open-vcdiff, and open-vcdiff's
// interleaved windows. Without a checksum, a wrong source goes unnoticed.
func Decode(dst, source, delta []byte, limit int) ([]byte, error) {
	file := reader{rest: delta, name: "delta"}
	version, err := readHeader(&file)
	if err != nil {
		return dst, fmt.Errorf("vcdiff header: %w", err)
	}
	// open-vcdiff writes no window for an empty target. In a standard file that is taken for a truncation.
	if version == openVCDIFFVersion && len(file.rest) == 0 {
		return dst, nil
	}
	out := dst
	for index := 0; index == 0 || len(file.rest) > 0; index++ {
		w, err := readWindow(&file, version, source, out[len(dst):])
		if made := len(out) - len(dst); err == nil && w.targetSize > limit-made {
			err = fmt.Errorf("%d bytes after %d pass the limit of %d: %w", w.targetSize, made, limit, codec.ErrTooLarge)
		}
		if err == nil {
			out, err = w.execute(out)
		}
		if err != nil {
			return dst, fmt.Errorf("vcdiff window %d: %w", index, err)
		}
	}
	return out, nil
}

func malformed(format string, args ...any) error {
	return fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), codec.ErrMalformed)
}

// unsupported names a feature of a file that may well be valid.
type unsupported string

func (u unsupported) Error() string { return string(u) }
func (unsupported) Unwrap() []error { return []error{errors.ErrUnsupported, codec.ErrMalformed} }

const (
	errSecondary unsupported = "secondary compression is not supported; encode with xdelta3 -S none"
	errCodeTable unsupported = "a custom code table is not supported; encode with the default table"
)

func readHeader(file *reader) (version byte, err error) {
	if head := file.rest[:min(len(file.rest), len(magic))]; !bytes.HasPrefix([]byte(magic), head) {
		return 0, malformed("not VCDIFF: it begins with % x, not % x", head, magic)
	}
	file.take(len(magic), "the magic number")
	version = file.byte("the version")
	indicator := file.byte("the header indicator")
	switch {
	case file.err != nil:
		return 0, file.err
	case version != standardVersion && version != openVCDIFFVersion:
		return 0, malformed("unknown version %d", version)
	case indicator&^(headerSecondary|headerCodeTable|headerApplication) != 0:
		return 0, malformed("unknown bits in the indicator %#02x", indicator)
	case indicator&headerSecondary != 0:
		return 0, errSecondary
	case indicator&headerCodeTable != 0:
		return 0, errCodeTable
	case indicator&headerApplication != 0:
		file.take(file.int("the application header's length"), "the application header")
	}
	return version, file.err
}

type window struct {
	// segment is the part of the source, or of earlier windows, that copies reach.
	segment                       []byte
	targetSize                    int
	checksum                      checksum
	data, instructions, addresses reader
	// interleaved says that each instruction is followed by its own data or address.
	interleaved bool
}

func readWindow(file *reader, version byte, source, earlier []byte) (window, error) {
	var w window
	indicator := file.byte("the window indicator")
	switch indicator &^ windowAdler32 {
	case 0:
	case windowSource:
		w.segment = readSegment(file, source, "source")
	case windowTarget:
		w.segment = readSegment(file, earlier, "target so far")
	default:
		return w, malformed("invalid indicator %#02x", indicator)
	}
	body := reader{rest: file.take(file.int("the window's length"), "the window"), name: "window"}
	if file.err != nil {
		return w, file.err
	}
	w.targetSize = body.int("the target's length")
	if compressed := body.byte("the delta indicator"); compressed != 0 {
		return w, malformed("delta indicator %#02x, but the header names no compressor", compressed)
	}
	data := body.int("a section's length")
	instructions := body.int("a section's length")
	addresses := body.int("a section's length")
	if indicator&windowAdler32 != 0 {
		w.checksum = readChecksum(&body, version)
	}
	w.interleaved = version == openVCDIFFVersion && data == 0 && addresses == 0
	w.data = reader{rest: body.take(data, "the data section"), name: "data section"}
	w.instructions = reader{rest: body.take(instructions, "the instruction section"), name: "instruction section"}
	w.addresses = reader{rest: body.take(addresses, "the address section"), name: "address section"}
	return w, body.finish()
}

func readSegment(file *reader, from []byte, name string) []byte {
	size := file.int("the segment's length")
	position := file.int("the segment's position")
	if size > len(from)-position {
		file.fail(malformed("it needs %d bytes at %d, but the %s has only %d", size, position, name, len(from)))
		return nil
	}
	return from[position : position+size]
}

// execute appends the window's target to out. Memory follows the instructions,
// not the declared size.
func (w *window) execute(out []byte) ([]byte, error) {
	var cache addressCache
	data, addresses := &w.data, &w.addresses
	if w.interleaved {
		data = &w.instructions
		addresses = &w.instructions
	}
	start := len(out)
	for len(w.instructions.rest) > 0 {
		for _, inst := range codeTable[w.instructions.byte("an opcode")] {
			if inst.op == opNone {
				break
			}
			size, made := int(inst.size), len(out)-start
			if size == 0 {
				size = w.instructions.int("a size")
			}
			if size > w.targetSize-made {
				return nil, malformed("the instructions make more than the %d bytes declared", w.targetSize)
			}
			switch inst.op {
			case opAdd:
				out = append(out, data.take(size, "an ADD")...)
			case opRun:
				if value := data.take(1, "a RUN"); len(value) > 0 && size > 0 {
					out = appendRepeating(append(out, value...), len(out), size-1)
				}
			case opCopy:
				if address, ok := readAddress(addresses, &cache, int(inst.mode), len(w.segment)+made); ok {
					out = w.appendCopy(out, start, address, size)
				}
			}
			if data.err != nil || addresses.err != nil {
				return nil, cmp.Or(data.err, addresses.err)
			}
		}
	}
	return out, w.verify(out[start:])
}

func (w *window) verify(target []byte) error {
	switch {
	case w.instructions.err != nil:
		return w.instructions.err
	case len(target) != w.targetSize:
		return malformed("the instructions make %d bytes of the %d declared", len(target), w.targetSize)
	case w.data.finish() != nil:
		return w.data.err
	case w.addresses.finish() != nil:
		return w.addresses.err
	case !w.checksum.matches(target):
		return malformed("Adler-32 checksum mismatch: the source is the wrong one, or the delta is damaged")
	}
	return nil
}

// readAddress returns an address below here, in the segment followed by the target.
func readAddress(from *reader, cache *addressCache, mode, here int) (int, bool) {
	var address int
	switch {
	case mode == modeSelf:
		address = from.int("an address")
	case mode == modeHere:
		address = here - from.int("an address")
	case mode < modeSame:
		// An overflow here comes out negative.
		address = cache.near[mode-modeNear] + from.int("an address")
	default:
		address = cache.same[256*(mode-modeSame)+int(from.byte("an address"))]
	}
	if address < 0 || address >= here {
		from.fail(malformed("a COPY from address %d, where only %d bytes exist", address, here))
	}
	if from.err != nil {
		return 0, false
	}
	cache.update(address)
	return address, true
}

// appendCopy lets a copy run on from the segment into the target, which begins at out[start].
func (w *window) appendCopy(out []byte, start, address, size int) []byte {
	if address >= len(w.segment) {
		return appendRepeating(out, start+address-len(w.segment), size)
	}
	inSegment := min(size, len(w.segment)-address)
	return appendRepeating(append(out, w.segment[address:address+inSegment]...), start, size-inSegment)
}

// appendRepeating appends size bytes from out[from:], which may overlap what is
// being written. Each round doubles what the next one can take.
func appendRepeating(out []byte, from, size int) []byte {
	out = slices.Grow(out, size)
	for size > 0 {
		n := min(size, len(out)-from)
		out = append(out, out[from:from+n]...)
		size -= n
	}
	return out
}
