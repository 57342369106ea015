//go:build !purego

package stream

// compareSpans is comparePortable in SSE2, which every amd64 processor has.
//
//go:noescape
func compareSpans(values, sources, marks *[span]byte) (wrong, hot, separators uint32)
