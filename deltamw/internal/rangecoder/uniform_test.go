package rangecoder

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestUniformValuesComeBackAtTheirEntropy(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	values := [][2]uint32{{0, 1}, {0, 1 << 20}, {1<<20 - 1, 1 << 20}}
	for range 5000 {
		n := 1 + rng.Uint32N(1<<rng.IntN(21))
		values = append(values, [2]uint32{rng.Uint32N(n), n})
	}
	var e Encoder
	e.Reset(nil)
	var entropy float64
	for _, v := range values {
		e.Uniform(v[0], v[1])
		entropy += math.Log2(float64(v[1])) / 8
	}
	payload := e.Finish()
	if float64(len(payload)) > entropy+2 {
		t.Errorf("%d bytes for an entropy of %.1f", len(payload), entropy)
	}
	var d Decoder
	d.Reset(payload)
	for i, v := range values {
		if got := d.Uniform(v[1]); got != v[0] {
			t.Fatalf("value %d: got %d of %d, want %d", i, got, v[1], v[0])
		}
	}
}
