package codectest_test

import (
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/codectest"
)

// A codec's package needs one test and two fuzz targets.
func Example() {
	mine := codec.Raw()

	_ = func(t *testing.T) { codectest.Run(t, mine, codectest.Options{ZeroAllocs: true}) } // TestContract
	_ = func(f *testing.F) { codectest.FuzzDecode(f, mine, codectest.Options{}) }          // FuzzDecode
	_ = func(f *testing.F) { codectest.FuzzRoundTrip(f, mine, codectest.Options{}) }       // FuzzRoundTrip
}
