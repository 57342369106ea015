package printable_test

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"

	"github.com/tickdelta/tickdelta/internal/printable"
)

func TestOnlyWhatCouldActOnATerminalIsEscaped(t *testing.T) {
	for text, want := range map[string]string{
		`C:\games\"naïve" 世界 🙂 �`:   `C:\games\"naïve" 世界 🙂 �`,
		"\x1b[2J\a\x00\x7f":         `\x1b[2J\a\x00\x7f`,
		"one\r\ntwo\t":              `one\r\ntwo\t`,
		"\u009b31m \u202egpj\u2028": `\u009b31m \u202egpj\u2028`,
		"cut \xe4\xb8":              `cut \xe4\xb8`,
	} {
		got := printable.Text(text)
		if got != want || printable.Text(got) != got {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestLinesKeepsOnlyLineFeeds(t *testing.T) {
	if got := printable.Lines("one\r\n\x1btwo\n"); got != "one\\r\n\\x1btwo\n" {
		t.Errorf("got %q", got)
	}
}

func TestErrorKeepsItsCause(t *testing.T) {
	err := printable.Error(fmt.Errorf("a\nb: %w", fs.ErrClosed))
	if !errors.Is(err, fs.ErrClosed) || err.Error() != `a\nb: file already closed` {
		t.Errorf("got %q", err)
	}
	if err := printable.Error(nil); err != nil {
		t.Errorf("nil gives %v", err)
	}
}
