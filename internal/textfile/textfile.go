// Package textfile reads text as editors save it.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrTooLarge is the error of a file that is over the limit given to [Read].
var ErrTooLarge = errors.New("too large")

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Decode returns saved text as UTF-8, without a byte-order mark and with \n at
// the end of each line. Windows editors write the mark, and PowerShell writes
// UTF-16 behind one. Text without a mark is taken for UTF-8, and is not checked.
func Decode(saved []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	return []byte(lineEnds.Replace(string(text))), err
}

// Read is [Decode] for a file of at most limit bytes.
func Read(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	saved, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if err != nil {
		return nil, err
	}
	if len(saved) > limit {
		return nil, fmt.Errorf("%s is %w: the limit is %d bytes", path, ErrTooLarge, limit)
	}
	return Decode(saved)
}
