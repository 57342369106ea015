package generate

import (
	"slices"
	"testing"
)

// A game's code uses these names, so they must stay as they are.
func TestSpellingsAreFixed(t *testing.T) {
	for name, want := range map[string][3]string{
		"hit_points": {"HitPoints", "hitPoints", "hit_points"},
		"HitPoints":  {"HitPoints", "hitPoints", "hit_points"},
		"HTTPCode":   {"HTTPCode", "httpCode", "http_code"},
		"Hands[1].X": {"Hands1X", "hands1X", "hands_1_x"},
		"3d":         {"N3d", "n3d", "n3d"},
		"décor":      {"Décor", "décor", "décor"},
		"🎲":          {"U1f3b2", "u1f3b2", "u1f3b2"},
		"*":          {"Unnamed", "unnamed", "unnamed"},
	} {
		split := words(name)
		if got := [3]string{pascalCase(split), camelCase(split), snakeCase(split)}; got != want {
			t.Errorf("%s is spelled %q, want %q", name, got, want)
		}
	}
}

func TestOnlyNamesThatClashAreChanged(t *testing.T) {
	types := cTypeScope()
	var got []string
	for _, name := range []string{"class", "door", "Door", "door_2", "read_receipt", "read_door", "receipt", "open"} {
		got = append(got, types.claim(words(name)))
	}
	want := []string{"class_", "door", "door_2", "door_2_2", "read_receipt", "read_door_", "receipt_", "open_"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
