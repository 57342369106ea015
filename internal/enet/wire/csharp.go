package wire

import (
	"encoding/binary"
	"hash/crc64"
	"sync"
)

// ENet-CSharp, the fork that Unity games use, has the commands of ENet 1.3 under
// another header. It has no compression, its flag for the sent time stands where
// that of compression was, and its checksum is a CRC-64.
const (
	csharpFlagTimed    = 1 << 14
	csharpChecksumSize = 8
	// jones is the CRC's polynomial, reflected.
	jones = 0x95ac9329ac4bc9b5
)

var jonesTable = sync.OnceValue(func() *crc64.Table { return crc64.MakeTable(jones) })

// IsCSharpHandshake reports whether a datagram that holds a connect, or the answer
// to one, comes from ENet-CSharp. Both always carry the sent time, so libenet's
// have the other flag too. Later datagrams cannot be told apart.
func IsCSharpHandshake(datagram []byte) bool {
	return len(datagram) >= 2 && binary.BigEndian.Uint16(datagram)&(flagTimed|csharpFlagTimed) == csharpFlagTimed
}

// SealCSharp is [Seal] for ENet-CSharp.
func SealCSharp(datagram []byte, connectID uint32) {
	if field := checksumField(datagram, Header{CSharp: true}); field != nil {
		// The fork widens the id in the machine's own byte order, which is little-endian wherever Unity runs.
		binary.BigEndian.PutUint64(field, uint64(connectID)<<32)
		binary.BigEndian.PutUint64(field, crc64.Checksum(datagram, jonesTable()))
	}
}

// VerifyCSharp is [Verify] for ENet-CSharp.
func VerifyCSharp(datagram []byte, connectID uint32) bool {
	field := checksumField(datagram, Header{CSharp: true})
	if field == nil {
		return false
	}
	claimed := binary.BigEndian.Uint64(field)
	SealCSharp(datagram, connectID)
	actual := binary.BigEndian.Uint64(field)
	binary.BigEndian.PutUint64(field, claimed)
	return actual == claimed
}
