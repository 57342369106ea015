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
