package bench

import (
	"bytes"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

// growth sends only what a state adds to its baseline, so the payload shows the lag.
type growth struct {
	codec.Codec
	spoil byte
}

func (growth) Encode(dst []byte, base codec.Baseline, target []byte) ([]byte, codec.Memo, error) {
	return append(dst, target[len(base.State):]...), nil, nil
}

func (g growth) Decode(dst []byte, base codec.Baseline, payload []byte, _ int) ([]byte, codec.Memo, error) {
	return append(append(dst, base.State...), bytes.ReplaceAll(payload, []byte{g.spoil}, []byte("?"))...), nil, nil
}

var growing = bytes.Fields([]byte("a ab abc abcd abcde"))

func TestFramesAreCodedAgainstTheOneLagBack(t *testing.T) {
	for lag, want := range map[int]float64{1: 1, 2: 1.8, 1 << 30: 3} {
		got, err := Measure(testkit.Lifetime(t), growth{Codec: codec.Raw()}, growing, lag, 2)
		if err != nil || got.PayloadBytes != want || got.RawBytes != 3 || got.Frames != 5 || got.Mismatches != 0 {
			t.Errorf("lag %d: %+v, %v", lag, got, err)
		}
	}
}

func TestDecoderBuildsOnItsOwnMistakes(t *testing.T) {
	got, err := Measure(testkit.Lifetime(t), growth{codec.Raw(), 'c'}, growing, 1, 1)
	if err != nil || got.Mismatches != 3 || !strings.HasPrefix(got.FirstMismatch, "frame 2") {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestMeansAreGeometricAndPaired(t *testing.T) {
	result := func(trace, name string, payload, encode, native float64) Result {
		return Result{Trace: trace, Codec: name, Frames: 1, RawBytes: 1000, PayloadBytes: payload, EncodeNS: encode, NativeBytes: native}
	}
	groups := []Group{
		{result("a", "vcdiff", 10, 1000, 40), result("a", "zstd", 100, 4000, 40)},
		{result("b", "vcdiff", 40, 2000, 0), result("b", "zstd", 100, 2000, 0)},
	}
	var plain, markdown strings.Builder
	if WriteTable(&plain, groups) != nil || WriteMarkdown(&markdown, groups) != nil {
		t.Fatal("writing failed")
	}
	for _, text := range []string{plain.String(), markdown.String()} {
		words := strings.Join(strings.Fields(strings.ReplaceAll(text, "|", "")), " ")
		if !strings.Contains(words, "vcdiff 2 0.020 0.200 0.400 0.500 0.250 (of 1)") || !strings.Contains(words, nativeRow) {
			t.Error(text)
		}
	}
}
