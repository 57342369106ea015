//go:build !purego

package rangecoder

//go:noescape
func encodeMixed(e *Encoder, m *Mixer, contexts uint64, rate, symbol uint32)

//go:noescape
func encodeShared(e *Encoder, m *SharedMixer, contexts uint64, rate, symbol uint32)

//go:noescape
func decodeMixed(d *Decoder, m *Mixer, contexts uint64, rate uint32) uint32

//go:noescape
func decodeShared(d *Decoder, m *SharedMixer, contexts uint64, rate uint32) uint32

//go:noescape
func encodeHashed(e *Encoder, m *HashedMixer, contexts uint64, rate, symbol uint32)

//go:noescape
func decodeHashed(d *Decoder, m *HashedMixer, contexts uint64, rate uint32) uint32
