package learned

const (
	// maxTrackedLiterals is the longest run of literals that gets tracks. Such
	// a run is likely to be part of a number that grew.
	maxTrackedLiterals = 4
	literalState       = 15<<atOwnSymbol | 1<<atHistory
	// minRawLiterals is the shortest run that may be sent unmodelled.
	minRawLiterals = 24
)

// literals codes the n bytes at f.pos, for which the window has room.
func (f *frame) literals(n int) {
	run := f.window[f.pos:][:n]
	if n >= minRawLiterals && f.raw(bit(!f.decoding && looksRandom(run)), 1) == 1 {
		f.rawLiterals(run)
		return
	}
	prev, before := f.preceding(1), f.preceding(2)
	for i, v := range run {
		progress := uint32(min(n-i, 4) | min(i, 2)<<3)
		high := f.symbol(about(topicHigh, progress, prev, prev>>4, before>>4), uint32(v>>4))
		low := f.symbol(about(topicLow, high, prev<<4|high, progress<<4|high, before&0xF0|high), uint32(v&15))
		prev, before = high<<4|low, prev
		run[i] = byte(prev)
		if n <= maxTrackedLiterals && f.baseLen > 0 {
			at := f.pos + i - f.baseLen
			f.tracks = append(f.tracks, track{int32(at), literalState})
			f.warm.set(at)
		}
	}
	f.pos += n
}

func (f *frame) rawLiterals(run []byte) {
	f.pos += len(run)
	if f.decoding {
		f.in.RawBytes(run)
	} else {
		f.out.RawBytes(run)
	}
}

// looksRandom reports whether a sample of run has hardly more pairs of equal
// bytes than chance would give it.
func looksRandom(run []byte) bool {
	var seen [256]uint16
	sampled, pairs := 0, 0
	// An odd stride does not fall into step with fields of 2, 4 or 8 bytes.
	for i, stride := 0, len(run)/256|1; i < len(run); i += stride {
		pairs += int(seen[run[i]])
		seen[run[i]]++
		sampled++
	}
	return pairs <= sampled*sampled/384+sampled/24+1
}
