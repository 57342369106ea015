package learned

import "encoding/binary"

// differPortable returns a mask with bit i set where a[i] != b[i].
func differPortable(a, b *[block]byte) uint64 {
	const low7, gather = 0x7F7F7F7F7F7F7F7F, 0x0002040810204081
	var mask uint64
	for i := 0; i < block; i += 8 {
		x := binary.LittleEndian.Uint64(a[i:]) ^ binary.LittleEndian.Uint64(b[i:])
		nonzero := (x&low7 + low7 | x) &^ low7
		mask |= nonzero * gather >> 56 << i
	}
	return mask
}
