package settings

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFile = 1 << 20
	// maxSecret leaves a hello room for the worst that JSON makes of a token.
	maxSecret = 512
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// readText reads a file as any editor may have saved it: with any line ends, and in
// UTF-8 unless a byte-order mark says UTF-16.
func readText(path Path) ([]byte, error) {
	file, err := os.Open(string(path))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, encoding.BOMOverride(transform.Nop)), maxFile+1))
	if err == nil && len(text) > maxFile {
		return nil, fmt.Errorf("%s is larger than %d bytes", path, maxFile)
	}
	return []byte(lineEnds.Replace(string(text))), err
}

// readSecret returns the secret of a file or else a variable, or "" if neither
// is given. One that is given but empty is an error, lest a server run open by mistake.
func readSecret(setting string, path Path, variable string) (string, error) {
	secret, given := os.LookupEnv(variable)
	source := variable
	if path != "" {
		text, err := readText(path)
		if err != nil {
			return "", fmt.Errorf("%s: %w", setting, err)
		}
		secret = string(text)
		source = fmt.Sprintf("%s %s", setting, path)
		given = true
	}
	secret = strings.TrimSpace(secret)
	switch {
	case given && secret == "":
		return "", fmt.Errorf("%s is empty", source)
	case strings.Contains(secret, "\n"):
		return "", fmt.Errorf("%s has more than one line", source)
	case strings.ContainsFunc(secret, func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsPrint(r) }):
		return "", fmt.Errorf("%s has a character that is not printable ASCII", source)
	case len(secret) > maxSecret:
		return "", fmt.Errorf("%s has %d characters, and the most is %d", source, len(secret), maxSecret)
	}
	return secret, nil
}
