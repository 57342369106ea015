//go:build !amd64 || purego

package layout

func diffWords(changed []uint64, old, now []byte) { diffWordsPortable(changed, old, now) }
