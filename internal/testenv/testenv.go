// Package testenv finds what tests need from outside the repository. A test
// skips when that is absent, except in CI, where it fails.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Data returns the path of a file under the folder that TICKDELTA_DATA names.
func Data(tb testing.TB, elem ...string) string {
	tb.Helper()
	root := os.Getenv("TICKDELTA_DATA")
	if root == "" {
		Missing(tb, "TICKDELTA_DATA does not name the folder of recordings")
	}
	path := filepath.Join(append([]string{root}, elem...)...)
	if _, err := os.Stat(path); err != nil {
		Missing(tb, "TICKDELTA_DATA lacks a file: "+err.Error())
	}
	return path
}

// Program returns the path of a program on PATH.
func Program(tb testing.TB, name string) string {
	tb.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(tb, name+" is not installed")
	}
	return path
}

// Missing ends a test that cannot run here, for the reason given.
func Missing(tb testing.TB, reason string) {
	tb.Helper()
	if os.Getenv("CI") != "" {
		tb.Fatal(reason)
	}
	tb.Skip(reason)
}

// NothingToRace skips a long test under the race detector, which would make it
// thirty times slower. It is for tests whose work stays on one goroutine.
func NothingToRace(tb testing.TB) {
	tb.Helper()
	if Race {
		tb.Skip("its work stays on one goroutine, so it runs without the race detector only")
	}
}

// Crowd returns how many clients a test should have: all of them, or a quarter
// under the race detector, which finds as much in a small crowd.
func Crowd(clients int) int {
	if Race {
		return clients / 4
	}
	return clients
}
