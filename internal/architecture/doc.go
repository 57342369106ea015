// Package architecture has only tests: those that hold the shape of the
// repository, as docs/architecture.md describes it.
package architecture
