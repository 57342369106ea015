//go:build !purego

package layout

// Prefetch asks for the first 64 KiB of b to be brought into the cache. A walk
// by records is too jerky for the processor to keep ahead of it by itself.
//
//go:noescape
func Prefetch(b []byte)
