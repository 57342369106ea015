//go:build !amd64 || purego

package stream

func compareSpans(values, sources, marks *[span]byte) (wrong, hot, separators uint32) {
	return comparePortable(values, sources, marks)
}
