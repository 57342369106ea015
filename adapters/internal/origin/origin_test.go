package origin

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/internal/testkit"
)

func TestWhichPagesMayConnect(t *testing.T) {
	for _, c := range []struct {
		origin, host, patterns string
		want                   bool
	}{
		{"", "game.example", "", true},
		{"https://game.example", "GAME.example", "", true},
		{"https://game.example", "game.example:443", "", true},
		{"https://game.example", "game.example:4433", "", false},
		{"https://game.example:8443", "game.example", "", false},
		{"https://game.example.other.example", "game.example", "game.example", false},
		{"https://www.game.example", "eu.game.example", "*.Game.example", true},
		{"https://notgame.example", "eu.game.example", "*.game.example", false},
		{"http://game.example", "eu.game.example", "https://game.example", false},
		{"https://game.example", "eu.game.example", "other.example https://game.example:443", true},
		{"http://localhost:5173", "localhost:7777", "localhost:*", true},
		{"http://[::1]:5173", "localhost:7777", "[::1]:*", true},
		{"null", "game.example", "null *.example", false},
		{"null", "game.example", "*", true},
		{"https://any.example", "game.example", "*", true},
		{"\x1b[2J", "game.example", "", false},
	} {
		guard := testkit.Must(NewGuard(strings.Fields(c.patterns)))
		err := guard.Check(&http.Request{Host: c.host, Header: http.Header{"Origin": {c.origin}}})
		count, last := guard.Refusals()
		if (err == nil) != c.want || (count == 0) != c.want || !errors.Is(last, err) {
			t.Errorf("%+v: got %v, and %d refusals", c, err, count)
		}
		if err != nil && strings.Contains(err.Error(), "\x1b") {
			t.Errorf("%q has a control character", err)
		}
	}
}

func TestAPatternThatCouldNeverMatchIsRefused(t *testing.T) {
	for _, pattern := range []string{"", "https://", "https://game.example/", "game.example/play", "a.example,b.example", " game.example"} {
		_, err := NewGuard([]string{pattern})
		testkit.WantError(t, err, nil, "Origins")
	}
}
