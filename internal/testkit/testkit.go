// Package testkit holds the helpers that tests in every module share. It
// imports only the standard library, so any package's tests can use it.
package testkit

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Patience is how long a test waits for anything, on an overloaded machine too.
const Patience = 2 * time.Minute

// Must returns value, and panics if making it failed. It is for setting a test
// up, not for what the test asserts.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// NoError ends the test if any of errs is not nil.
func NoError(tb testing.TB, errs ...error) {
	tb.Helper()
	if err := errors.Join(errs...); err != nil {
		tb.Fatal(err)
	}
}

// WantError fails the test unless err mentions every one of words and, if kind
// is not nil, wraps kind.
func WantError(tb testing.TB, err, kind error, words ...string) {
	tb.Helper()
	if err == nil {
		tb.Fatalf("got no error, want %v %q", kind, words)
	}
	if kind != nil && !errors.Is(err, kind) {
		tb.Fatalf("got %q, want %q", err, kind)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			tb.Fatalf("%q does not mention %q", err, word)
		}
	}
}

// WantEqual fails the test, and lets it go on, unless got is want.
func WantEqual[T comparable](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if got != want {
		tb.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// WantBetween fails the test, and lets it go on, unless got is from least to most.
func WantBetween[T cmp.Ordered](tb testing.TB, what string, got, least, most T) {
	tb.Helper()
	if got < least || got > most {
		tb.Errorf("%s: got %v, want %v to %v", what, got, least, most)
	}
}

// AsType is errors.AsType for the root module, which builds with Go 1.23.
func AsType[E error](err error) (E, bool) {
	var target E
	found := errors.As(err, &target)
	return target, found
}

// Own closes c when the test ends, and returns it.
func Own[T io.Closer](tb testing.TB, c T) T {
	tb.Cleanup(func() { _ = c.Close() })
	return c
}

// Lifetime returns a context that ends with the test, however long that runs.
// It is tb.Context for the root module, which builds with Go 1.23.
func Lifetime(tb testing.TB) context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	tb.Cleanup(cancel)
	return ctx
}

// Context returns a context that ends with the test, or once Patience has passed.
func Context(tb testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	tb.Cleanup(cancel)
	return ctx
}

// Eventually polls done until it is true, and ends the test once Patience has
// passed. The failure reads "still waiting for " and then what.
func Eventually(tb testing.TB, what string, done func() bool) {
	tb.Helper()
	deadline := time.Now().Add(Patience)
	for !done() {
		if time.Now().After(deadline) {
			tb.Fatalf("still waiting for %s", what)
		}
		time.Sleep(time.Millisecond)
	}
}

// Noise returns size bytes that do not compress, the same ones for the same seed.
func Noise(seed uint64, size int) []byte { return NoiseFrom(rand.New(rand.NewPCG(seed, 0)), size) }

// NoiseFrom is [Noise] for a test that draws everything from one source.
func NoiseFrom(random *rand.Rand, size int) []byte {
	noise := make([]byte, size)
	for i := range noise {
		noise[i] = byte(random.Uint32())
	}
	return noise
}

// Hex returns the bytes that text spells in hexadecimal, with spaces anywhere. It panics on other text.
func Hex(text string) []byte { return Must(hex.DecodeString(strings.ReplaceAll(text, " ", ""))) }

// Pattern returns size bytes in which a misplaced piece shows.
func Pattern(size int) []byte {
	pattern := make([]byte, size)
	for i := range pattern {
		pattern[i] = byte(size + i + i/251)
	}
	return pattern
}

// File writes content under name in a new temporary folder, and returns the path.
func File[T ~string | ~[]byte](tb testing.TB, name string, content T) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), name)
	NoError(tb, os.WriteFile(path, []byte(content), 0o600))
	return path
}
