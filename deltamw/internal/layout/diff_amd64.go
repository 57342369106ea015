//go:build !purego

package layout

// diffWords is diffWordsPortable in SSE2, which every amd64 processor has. The
// caller makes now as long as old, and changed long enough.
//
//go:noescape
func diffWords(changed []uint64, old, now []byte)
