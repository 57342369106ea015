// Package packed has the form in which a plugin's snapshots travel, and its codec.
//
// A packed state is one of:
//
//	whole  one byte, twice the size of the snapshot's header; then the game's bytes
//	split  u32 little-endian CRC-32C of the game's bytes with bit 0 set, then their canonical snapshot
//
// Both forms share a stream, so the protocol keeps them in order, and a change
// of form needs no resync.
package packed

import (
	"hash/crc32"
	"slices"
)

const sumSize = 4

// MaxHeader is the most bytes at the start of a snapshot that can be kept from the encoder.
const MaxHeader = 127

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Sum returns the checksum that a split state carries.
func Sum(snapshot []byte) uint32 { return crc32.Checksum(snapshot, castagnoli) | 1 }

// Whole returns a new state that holds a snapshot as it is.
func Whole(snapshot []byte, header int) []byte {
	return slices.Concat([]byte{byte(2 * header)}, snapshot)
}

// AsWhole returns the snapshot in a whole state, and the size of its header.
func AsWhole(state []byte) (snapshot []byte, header int, ok bool) {
	if len(state) == 0 || state[0]&1 == 1 || int(state[0]/2) >= len(state) {
		return nil, 0, false
	}
	return state[1:], int(state[0] / 2), true
}

func isSplit(state []byte) bool { return len(state) >= sumSize && state[0]&1 == 1 }
