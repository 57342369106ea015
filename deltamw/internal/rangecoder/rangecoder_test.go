package rangecoder

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"
)

type models struct {
	bit     Prob
	symbols Symbols
	mixer   *Mixer
	shared  *SharedMixer
}

func newModels() models {
	return models{symbols: NewSymbols([SymbolCount]uint16{9, 0, 1, 15: 3}, 0), mixer: new(Mixer), shared: new(SharedMixer)}
}

type step struct{ kind, value uint32 }

func (s step) encode(e *Encoder, m *models) (want uint32) {
	switch s.kind {
	case 0:
		e.Bit(&m.bit, s.value&1)
		return s.value & 1
	case 1:
		e.Symbol(&m.symbols, s.value&15)
		return s.value & 15
	case 2:
		e.Mixed(m.mixer, 0x3F01020304050607, 10, s.value&15)
		return s.value & 15
	case 3:
		e.Shared(m.shared, 0xFF000101, 20, s.value&15)
		return s.value & 15
	}
	e.Raw(s.value, uint(s.kind-4))
	return s.value & (1<<(s.kind-4) - 1)
}

func (s step) decode(d *Decoder, m *models) uint32 {
	switch s.kind {
	case 0:
		return d.Bit(&m.bit)
	case 1:
		return d.Symbol(&m.symbols)
	case 2:
		return d.Mixed(m.mixer, 0x3F01020304050607, 10)
	case 3:
		return d.Shared(m.shared, 0xFF000101, 20)
	}
	return d.Raw(uint(s.kind - 4))
}

func roundTrip(t *testing.T, steps []step) []byte {
	t.Helper()
	prefix := []byte{0xFF, 0}
	var e Encoder
	e.Reset(bytes.Clone(prefix))
	sent, received := newModels(), newModels()
	want := make([]uint32, len(steps))
	for i, s := range steps {
		want[i] = s.encode(&e, &sent)
	}
	payload, ok := bytes.CutPrefix(e.Finish(), prefix)
	if !ok {
		t.Fatal("the encoder changed the bytes before its payload")
	}
	var d Decoder
	d.Reset(payload)
	for i, s := range steps {
		if got := s.decode(&d, &received); got != want[i] {
			t.Fatalf("step %d of %v: got %d, want %d", i, steps, got, want[i])
		}
	}
	if sent.bit != received.bit || sent.symbols != received.symbols || *sent.mixer != *received.mixer || *sent.shared != *received.shared {
		t.Fatal("the two ends learned different models")
	}
	return payload
}

func TestMixedStepsRoundTrip(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		steps := make([]step, rng.IntN(1<<rng.IntN(9)))
		kinds, usual, odds := []uint32{1, 2, 4, 6, 37}[rng.IntN(5)], -rng.Uint32N(2), 1+rng.IntN(30)
		for i := range steps {
			steps[i] = step{rng.Uint32N(kinds), usual}
			if rng.IntN(odds) == 0 {
				steps[i].value = rng.Uint32() >> rng.IntN(32)
			}
		}
		roundTrip(t, steps)
	}
}

func TestRawBytesEqualRawOfEachByte(t *testing.T) {
	const text = "thirty bytes, at any bit phase"
	for phase := range uint32(33) {
		for n := range len(text) {
			steps := []step{{4 + phase, 0x5A5A5A5A}}
			for _, v := range []byte(text[:n]) {
				steps = append(steps, step{4 + 8, uint32(v)})
			}
			want := roundTrip(t, append(steps, step{4 + 3, 5}))
			var e Encoder
			e.Reset(nil)
			e.Raw(0x5A5A5A5A, uint(phase))
			e.RawBytes([]byte(text[:n]))
			e.Raw(5, 3)
			var d Decoder
			d.Reset(want)
			d.Raw(uint(phase))
			got := make([]byte, n)
			d.RawBytes(got)
			if payload := e.Finish(); !bytes.Equal(payload, want) || string(got) != text[:n] || d.Raw(3) != 5 {
				t.Fatalf("%d bytes after %d bits: wrote %x, want %x; read %q", n, phase, payload, want, got)
			}
		}
	}
}

func TestZerosCostNothing(t *testing.T) {
	if payload := roundTrip(t, []step{{0, 0}, {1, 0}, {2, 0}, {3, 0}}); len(payload) != 0 {
		t.Errorf("payload is %x, want none", payload)
	}
}

func TestFlushWastesUnderAByte(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	var e Encoder
	for range 5000 {
		e.Reset(nil)
		n := rng.UintN(33)
		e.Raw(rng.Uint32(), n)
		even := rng.UintN(100)
		for range even {
			e.Bit(new(Prob), rng.Uint32N(2))
		}
		if got, want := len(e.Finish()), int(n+even)/8+1; got > want {
			t.Fatalf("%d raw and %d even bits took %d bytes, want at most %d", n, even, got, want)
		}
	}
}

func TestSkewedSourcesComeNearTheirEntropy(t *testing.T) {
	const n, p = 50000, 0.1
	entropy := -n * (p*math.Log2(p) + (1-p)*math.Log2(1-p)) / 8
	for kind := range uint32(4) {
		rng := rand.New(rand.NewPCG(5, 6))
		steps := make([]step, n)
		for i := range steps {
			steps[i].kind = kind
			if rng.Float64() < p {
				steps[i].value = 1
			}
		}
		if got := float64(len(roundTrip(t, steps))); got > 1.05*entropy {
			t.Errorf("kind %d took %.0f bytes, the entropy is %.0f", kind, got, entropy)
		}
	}
}

func TestProbFollowsItsFormula(t *testing.T) {
	for chance := 1; chance < probOne; chance++ {
		for seen, rate := range probRates {
			p := NewProb(chance, seen)
			down, up := ((chance-1)*int(rate)+255)>>8, ((probOne-1-chance)*int(rate)+255)>>8
			if p.after(0) != NewProb(chance-down, seen+1) || p.after(1) != NewProb(chance+up, seen+1) {
				t.Fatalf("chance %d, seen %d: became %d and %d", chance, seen, p.after(0).Chance(), p.after(1).Chance())
			}
		}
	}
}

// FuzzAnyBytesDecode checks that whatever is decoded is in range and can be coded again.
func FuzzAnyBytesDecode(f *testing.F) {
	for n := range 12 {
		f.Add(bytes.Repeat([]byte{0xFF}, n), []byte{1, 0, 3, 36, 2, 1, 3, 3, 20, 1, 1})
	}
	f.Fuzz(func(t *testing.T, payload, kinds []byte) {
		var d Decoder
		d.Reset(payload)
		m := newModels()
		steps := make([]step, len(kinds))
		for i, kind := range kinds {
			steps[i].kind = uint32(kind % 37)
			steps[i].value = steps[i].decode(&d, &m)
			if steps[i].kind < 4 && steps[i].value >= SymbolCount {
				t.Fatalf("decoded symbol %d", steps[i].value)
			}
		}
		roundTrip(t, steps)
	})
}
