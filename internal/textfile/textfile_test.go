package textfile

import (
	"errors"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/internal/testkit"
)

func TestTextReadsTheSameHoweverItWasSaved(t *testing.T) {
	for form, saved := range map[string]string{
		"plain":           "é\n\nb\n",
		"CRLF":            "é\r\n\r\nb\r\n",
		"CR":              "é\r\rb\r",
		"mixed":           "é\r\n\nb\r",
		"byte-order mark": "\ufeffé\n\nb\n",
		"UTF-16LE":        "\xff\xfe\xe9\x00\r\x00\n\x00\n\x00b\x00\n\x00",
		"UTF-16BE":        "\xfe\xff\x00\xe9\x00\r\x00\n\x00\n\x00b\x00\n",
	} {
		if text, err := Read(testkit.File(t, "saved.txt", saved), len(saved)); err != nil || string(text) != "é\n\nb\n" {
			t.Errorf("%s: got %q, %v", form, text, err)
		}
	}
}

func TestBytesThatAreNotUTF8ReachTheParserThatCanNameTheirLine(t *testing.T) {
	if text, err := Decode([]byte("a\xa0b")); err != nil || string(text) != "a\xa0b" {
		t.Errorf("got %q, %v", text, err)
	}
}

func TestAFileOverTheLimitIsRefusedByName(t *testing.T) {
	if _, err := Read(testkit.File(t, "long.txt", "12345"), 4); !errors.Is(err, ErrTooLarge) || !strings.Contains(err.Error(), "long.txt") {
		t.Errorf("got %v", err)
	}
}
