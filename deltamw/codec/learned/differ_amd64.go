//go:build !purego

package learned

// differ is differPortable in SSE2, which every amd64 processor has.
//
//go:noescape
func differ(a, b *[block]byte) uint64
