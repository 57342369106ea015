// Package printable keeps other people's text from acting on a terminal or a log.
package printable

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Text returns text with Go's escapes, such as \x1b, in place of control
// characters, line breaks, marks of direction and bytes that are not UTF-8.
func Text(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		character := text[:size]
		text = text[size:]
		if !unicode.IsGraphic(r) || r == utf8.RuneError && size == 1 {
			character = strings.Trim(strconv.QuoteToASCII(character), `"`)
		}
		out.WriteString(character)
	}
	return out.String()
}

// Lines is [Text] for a message of several lines, whose line breaks it keeps.
func Lines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Text(line)
	}
	return strings.Join(lines, "\n")
}

// Error returns an error that wraps err and whose message has been through
// [Text]. For nil it returns nil.
func Error(err error) error {
	if err == nil {
		return nil
	}
	return escapedError{err}
}

type escapedError struct{ cause error }

func (e escapedError) Error() string { return Text(e.cause.Error()) }
func (e escapedError) Unwrap() error { return e.cause }
