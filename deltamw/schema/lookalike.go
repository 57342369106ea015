package schema

import (
	"bytes"
	"fmt"
	"unicode"
	"unicode/utf8"
)

// findLookalike returns an error that names the first character which passes
// for a space or a quotation mark without being one, or nil. They come with text
// that was copied from a web page or a chat. Comments may hold them.
func findLookalike(text []byte) error {
	for number := 1; len(text) > 0; number++ {
		var line []byte
		line, text, _ = bytes.Cut(text, []byte("\n"))
		if at, name := lookalikeIn(line); name != "" {
			return fmt.Errorf("%w: line %d, column %d: %s", ErrDefinition, number, utf8.RuneCount(line[:at])+1, name)
		}
	}
	return nil
}

func lookalikeIn(line []byte) (at int, name string) {
	var quote rune
	escaped := false
	for at, r := range string(line) {
		const retype = "; delete it, or type a plain space"
		switch {
		case escaped:
			escaped = false
		case r == '\\' && quote == '"':
			escaped = true
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			quote = r
		case quote == 0 && r == '#':
			return 0, ""
		case r == utf8.RuneError && line[at] == 0xa0:
			return at, "this is a no-break space (the byte A0)" + retype
		case r == '\u00a0' || r == '\u2007' || r == '\u202f':
			return at, fmt.Sprintf("this is a no-break space (%U)%s", r, retype)
		case r >= utf8.RuneSelf && (unicode.IsSpace(r) || unicode.Is(unicode.Cf, r)):
			return at, fmt.Sprintf("this is an invisible character (%U)%s", r, retype)
		case quote == 0 && r >= '\u2018' && r <= '\u201f':
			return at, fmt.Sprintf("this is a curly quotation mark (%U); type a straight one", r)
		}
	}
	return 0, ""
}
