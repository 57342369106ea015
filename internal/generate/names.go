package generate

import (
	"fmt"
	"strings"
	"unicode"
)

// portableLetters are those beyond ASCII that C99, C# and TypeScript have always allowed in a name.
var portableLetters = &unicode.RangeTable{R16: []unicode.Range16{
	{Lo: 0x00c0, Hi: 0x00d6, Stride: 1}, {Lo: 0x00d8, Hi: 0x00f6, Stride: 1}, {Lo: 0x00f8, Hi: 0x017e, Stride: 1}, // Latin
	{Lo: 0x0391, Hi: 0x03a1, Stride: 1}, {Lo: 0x03a3, Hi: 0x03ce, Stride: 1}, // Greek
	{Lo: 0x0401, Hi: 0x040c, Stride: 1}, {Lo: 0x040e, Hi: 0x044f, Stride: 1}, {Lo: 0x0451, Hi: 0x045c, Stride: 1}, // Cyrillic
	{Lo: 0x3041, Hi: 0x3093, Stride: 1}, {Lo: 0x30a1, Hi: 0x30f6, Stride: 1}, {Lo: 0x30fc, Hi: 0x30fc, Stride: 1}, // Kana
	{Lo: 0x4e00, Hi: 0x9fa5, Stride: 1}, {Lo: 0xac00, Hi: 0xd7a3, Stride: 1}, // Han and Hangul
}}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func isPortable(r rune) bool {
	return isDigit(r) || r <= unicode.MaxASCII && unicode.IsLetter(r) || unicode.Is(portableLetters, r)
}

// words splits any name into at least one word of portable characters, the first of which is a letter.
func words(name string) []string {
	var spaced strings.Builder
	runes := []rune(name)
	for i, r := range runes {
		switch {
		case isPortable(r):
			if startsWord(runes, i) {
				spaced.WriteByte(' ')
			}
			spaced.WriteRune(r)
		case r > unicode.MaxASCII:
			fmt.Fprintf(&spaced, " u%04x ", r)
		default:
			spaced.WriteByte(' ')
		}
	}
	all := shorten(strings.Fields(spaced.String()))
	if len(all) == 0 {
		return []string{"unnamed"}
	}
	if isDigit(rune(all[0][0])) {
		all[0] = "n" + all[0]
	}
	return all
}

// startsWord finds the capitals that begin the last words of "hitPoints" and "HTTPCode".
func startsWord(runes []rune, i int) bool {
	if i == 0 || !unicode.IsUpper(runes[i]) {
		return false
	}
	return !unicode.IsUpper(runes[i-1]) || i+1 < len(runes) && unicode.IsLower(runes[i+1])
}

// shorten drops the last words of a name that would pass the 512 characters that C# allows.
func shorten(words []string) []string {
	const most = 300
	length := 0
	for i, word := range words {
		length += len(word)
		if length > most && i > 0 {
			return words[:i]
		}
	}
	return words
}

func pascalCase(words []string) string {
	var name strings.Builder
	for _, word := range words {
		runes := []rune(word)
		runes[0] = unicode.ToUpper(runes[0])
		name.WriteString(string(runes))
	}
	return name.String()
}

func camelCase(words []string) string { return strings.ToLower(words[0]) + pascalCase(words[1:]) }

func snakeCase(words []string) string { return strings.ToLower(strings.Join(words, "_")) }

// scope gives out names that differ from each other and from the reserved ones.
type scope struct {
	spell    func(words []string) string
	reserved func(name string) bool
	// uses counts the claims of each name, in capitals, because C also spells a type's name that way.
	uses map[string]int
}

func newScope(spell func([]string) string, reserved func(string) bool) *scope {
	return &scope{spell: spell, reserved: reserved, uses: map[string]int{}}
}

func (s *scope) taken(name string) bool { return s.uses[strings.ToUpper(name)] > 0 }

// claim adds _ to a reserved name, and _2, _3 and so on to one that is taken.
func (s *scope) claim(words []string) string {
	plain := s.spell(words)
	for {
		s.uses[strings.ToUpper(plain)]++
		n := s.uses[strings.ToUpper(plain)]
		if n == 1 && !s.reserved(plain) {
			return plain
		}
		name := fmt.Sprintf("%s_%d", plain, n)
		if n == 1 {
			name = plain + "_"
		}
		if !s.taken(name) && !s.reserved(name) {
			s.uses[strings.ToUpper(name)] = 1
			return name
		}
	}
}

// oneOf returns a test for the names in some lists, each of which is divided by spaces.
func oneOf(lists ...string) func(string) bool {
	names := map[string]bool{}
	for _, name := range strings.Fields(strings.Join(lists, " ")) {
		names[name] = true
	}
	return func(name string) bool { return names[name] }
}
