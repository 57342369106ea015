//go:build !amd64 || purego

package rangecoder

func encodeMixed(e *Encoder, m *Mixer, contexts uint64, rate, symbol uint32) {
	encodeMixedPortable(e, m, contexts, rate, symbol)
}

func encodeShared(e *Encoder, m *SharedMixer, contexts uint64, rate, symbol uint32) {
	encodeSharedPortable(e, m, contexts, rate, symbol)
}

func decodeMixed(d *Decoder, m *Mixer, contexts uint64, rate uint32) uint32 {
	return decodeMixedPortable(d, m, contexts, rate)
}

func decodeShared(d *Decoder, m *SharedMixer, contexts uint64, rate uint32) uint32 {
	return decodeSharedPortable(d, m, contexts, rate)
}

func encodeHashed(e *Encoder, m *HashedMixer, contexts uint64, rate, symbol uint32) {
	encodeHashedPortable(e, m, contexts, rate, symbol)
}

func decodeHashed(d *Decoder, m *HashedMixer, contexts uint64, rate uint32) uint32 {
	return decodeHashedPortable(d, m, contexts, rate)
}
