//go:build !purego

package rangecoder

import "golang.org/x/sys/cpu"

// vectors is read by the assembly, which otherwise jumps to the portable form.
var vectors = cpu.X86.HasAVX2 && cpu.X86.HasBMI2 && cpu.X86.HasPOPCNT //nolint:unused // see above

//go:noescape
func encodeMixed(e *Encoder, m *Mixer, contexts uint64, rate, symbol uint32)

//go:noescape
func encodeShared(e *Encoder, m *SharedMixer, contexts uint64, rate, symbol uint32)

//go:noescape
func decodeMixed(d *Decoder, m *Mixer, contexts uint64, rate uint32) uint32

//go:noescape
func decodeShared(d *Decoder, m *SharedMixer, contexts uint64, rate uint32) uint32
