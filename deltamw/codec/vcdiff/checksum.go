package vcdiff

import (
	"encoding/binary"
	"hash/adler32"
	"math"
)

// checksum is a window's Adler-32. The zero checksum is an absent one, and matches any target.
type checksum struct {
	present bool
	// fromZero marks open-vcdiff's variant, whose first sum starts at 0 instead of 1.
	fromZero bool
	value    uint32
}

// readChecksum reads xdelta3's four bytes, or open-vcdiff's integer.
func readChecksum(body *reader, version byte) checksum {
	if version == openVCDIFFVersion {
		return checksum{present: true, fromZero: true, value: uint32(body.integer("the checksum", math.MaxUint32))}
	}
	var value [adler32.Size]byte
	copy(value[:], body.take(adler32.Size, "the checksum"))
	return checksum{present: true, value: binary.BigEndian.Uint32(value[:])}
}

func (c checksum) matches(target []byte) bool {
	if !c.present {
		return true
	}
	sum := adler32.Checksum(target)
	if c.fromZero {
		// The usual start adds 1 to the first sum, and so 1 for each byte to the second.
		const modulus = 65521
		first := (sum&0xffff + modulus - 1) % modulus
		second := (sum>>16 + modulus - uint32(len(target)%modulus)) % modulus
		sum = second<<16 | first
	}
	return sum == c.value
}
