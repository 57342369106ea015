package simulation

import (
	"encoding/binary"
	"math/rand/v2"
)

// protobufStates dresses opaque states up as a list of entities, of about the
// same size. Now and then one stays as it is, or has a part that does.
func protobufStates(rng *rand.Rand, size int) func() []byte {
	const entityBytes = 6
	next := opaqueStates(rng, size/3, 0)
	return func() []byte {
		rest := next()
		if chance(rng, 0.02) {
			return rest
		}
		var state []byte
		keep := pick(rng, 0, 0, 0, len(rest)/4)
		for id := uint64(1); len(rest) >= keep+entityBytes; id++ {
			entity := binary.AppendUvarint([]byte{0x08}, id)
			entity = binary.AppendUvarint(append(entity, 0x10), uint64(binary.LittleEndian.Uint16(rest)))
			entity = append(append(entity, 0x1D), rest[2:entityBytes]...)
			state = append(append(state, 0x0A, byte(len(entity))), entity...)
			rest = rest[entityBytes:]
		}
		return append(binary.AppendUvarint(append(state, 0x12), uint64(len(rest))), rest...)
	}
}
