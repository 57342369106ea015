// Package scenario has only tests: those that put deltamw on top of the real
// adapters, which may not import each other.
package scenario
