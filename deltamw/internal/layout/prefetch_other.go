//go:build !amd64 || purego

package layout

// Prefetch does nothing on this platform.
func Prefetch([]byte) {}
