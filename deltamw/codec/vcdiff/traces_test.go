package vcdiff

import (
	"bytes"
	"encoding/csv"
	"math"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec/codectest"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/trace"
)

func TestNoLargerThanXdelta3OnRecordedMatches(t *testing.T) {
	testenv.NothingToRace(t)
	text, err := os.ReadFile(testenv.Data(t, "traces", "reference.csv"))
	if err != nil {
		t.Fatal(err)
	}
	rows, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
	if err != nil || len(rows) < 2 {
		t.Fatalf("%d rows, %v", len(rows), err)
	}
	column, ratio := slices.Index(rows[0], "xdelta3"), 1.0
	for _, row := range rows[1:] {
		theirs, err := strconv.ParseFloat(row[column], 64)
		if err != nil {
			t.Fatal(err)
		}
		recording, err := trace.Load(testenv.Data(t, "traces", row[0]+".trace.zst"))
		if err != nil {
			t.Fatal(err)
		}
		ours := float64(codectest.RoundTrip(t, New(), recording.States(), 3)) / float64(len(recording.Frames))
		ratio *= math.Pow(ours/theirs, 1/float64(len(rows)-1))
	}
	t.Logf("%.3f of xdelta3's size on %d traces", ratio, len(rows)-1)
	if ratio > 1 {
		t.Error("want at most 1")
	}
}
