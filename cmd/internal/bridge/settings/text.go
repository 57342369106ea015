package settings

import (
	"fmt"
	"os"
	"strings"
	"unicode"

	"github.com/tickdelta/tickdelta/internal/textfile"
)

const (
	maxFile = 1 << 20
	// maxSecret leaves a hello room for the worst that JSON makes of a token.
	maxSecret = 512
)

func readText(path Path) ([]byte, error) { return textfile.Read(string(path), maxFile) }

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
	if !given {
		return "", nil
	}
	if err := checkSecret(source, secret); err != nil {
		return "", err
	}
	return secret, nil
}

// checkSecret names only the secret's source in an error.
func checkSecret(source, secret string) error {
	switch {
	case secret == "":
		return fmt.Errorf("%s is empty", source)
	case strings.Contains(secret, "\n"):
		return fmt.Errorf("%s has more than one line", source)
	case strings.ContainsFunc(secret, func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsPrint(r) }):
		return fmt.Errorf("%s has a character that is not printable ASCII", source)
	case len(secret) > maxSecret:
		return fmt.Errorf("%s has %d characters, and the most is %d", source, len(secret), maxSecret)
	}
	return nil
}
