//go:build !amd64 || purego

package learned

func differ(a, b *[block]byte) uint64 { return differPortable(a, b) }
