package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestEachClientSeesAPartOfTheMatchAndOnlyItsOwnAmmunition(t *testing.T) {
	var out strings.Builder
	if err := run(&out, 8, 30); err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(strings.TrimSpace(out.String()), "\n")
	if len(lines) != 8 {
		t.Fatal(&out)
	}
	for _, line := range lines {
		var entities, ammo, bytes, red int
		_, err := fmt.Sscanf(line, "sees %d entities and the ammunition of %d, in %d bytes a tick; red %d", &entities, &ammo, &bytes, &red)
		if err != nil || entities >= matchPlayers || ammo != 1 || bytes == 0 {
			t.Errorf("%q: %v", line, err)
		}
	}
}
