package fields_test

import (
	"math"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec/codectest"
	"github.com/tickdelta/tickdelta/deltamw/codec/fields"
	"github.com/tickdelta/tickdelta/internal/entitytrace"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/internal/trace"
)

func TestSizesOnRecordedMatches(t *testing.T) {
	// Bytes for each frame at lag 3, from traces/reference.csv.
	matches := []struct {
		name         string
		native, zstd float64
	}{
		{"q3-ctf-ojfc09", 142.0, 206.8}, {"q3-ctf-wcp23", 129.6, 220.0}, {"q3-duel-aero", 62.6, 143.9},
		{"q3-duel-dm6", 60.6, 99.4}, {"q3-tdm-dm7", 104.3, 172.3}, {"q3-team-cpm17", 108.0, 190.7},
		{"tw-ddnet-crowd", 658.9, 763.9}, {"tw-ddnet-group", 57.3, 81.7}, {"tw-ddnet-solo", 18.7, 35.8},
	}
	testenv.NothingToRace(t)
	learned, mask, root := 1.0, 1.0, 1/float64(len(matches))
	for _, match := range matches {
		converter, states, err := entitytrace.Convert(testkit.Must(trace.Load(testenv.Data(t, "traces", match.name+".trace.zst"))))
		if err != nil {
			t.Fatal(err)
		}
		frames := float64(len(states))
		ofNative := float64(codectest.RoundTrip(t, fields.New(converter.Schema), states, 3)) / frames / match.native
		ofZstd := float64(codectest.RoundTrip(t, fields.NewMask(converter.Schema), states, 3)) / frames / match.zstd
		if ofNative > 0.62 {
			t.Errorf("%s: fields takes %.3f of the game's own netcode, want at most 0.62", match.name, ofNative)
		}
		learned, mask = learned*math.Pow(ofNative, root), mask*math.Pow(ofZstd, root)
	}
	if learned > 0.45 || mask > 0.70 {
		t.Errorf("fields takes %.3f of native and mask %.3f of zstd, want at most 0.45 and 0.70", learned, mask)
	}
}
