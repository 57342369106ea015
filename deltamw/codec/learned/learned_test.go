package learned_test

import (
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/codectest"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
	"github.com/tickdelta/tickdelta/internal/bench"
)

func init() { learned.CPUTime = bench.Time }

func TestContract(t *testing.T) { codectest.Run(t, learned.New(), codectest.Options{ZeroAllocs: true}) }

func FuzzDecode(f *testing.F) { codectest.FuzzDecode(f, learned.New(), codectest.Options{}) }

func FuzzRoundTrip(f *testing.F) { codectest.FuzzRoundTrip(f, learned.New(), codectest.Options{}) }

func streamer() codec.Streamer { return learned.New().(codec.Streamer) }

func FuzzStreamDecode(f *testing.F) { codectest.FuzzStreamDecode(f, streamer(), codectest.Options{}) }

func FuzzStreamRoundTrip(f *testing.F) {
	codectest.FuzzStreamRoundTrip(f, streamer(), codectest.Options{})
}
