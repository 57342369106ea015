package vcdiff

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec/codectest"
)

func TestContract(t *testing.T)  { codectest.Run(t, New(), codectest.Options{ZeroAllocs: true}) }
func FuzzDecode(f *testing.F)    { codectest.FuzzDecode(f, New(), codectest.Options{}) }
func FuzzRoundTrip(f *testing.F) { codectest.FuzzRoundTrip(f, New(), codectest.Options{}) }

func noise(seed byte, n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(b)
	return b
}

// patchwork builds a target out of short pieces: of the source, of itself,
// repeats of earlier pieces, runs and new bytes.
func patchwork(seed uint64, source []byte, size int) []byte {
	rng := rand.New(rand.NewPCG(seed, 0))
	var target []byte
	for len(target) < size {
		n := 4 + rng.IntN(1+rng.IntN(24))
		switch from := rng.IntN(len(source) - n); rng.IntN(8) {
		case 0:
			target = append(target, bytes.Repeat([]byte{byte(rng.Uint32())}, n)...)
		case 1:
			target = append(target, target[max(len(target)-30, 0):max(len(target)-30+n, 0)]...)
		case 2:
			target = append(target, source[from/100*100:][:n]...)
		default:
			target = append(target, source[from:][:n]...)
		}
		for range rng.IntN(5) {
			target = append(target, byte(rng.Uint32()))
		}
	}
	return target
}

func TestEncoderUsesEveryModeRunsAndPairs(t *testing.T) {
	source := noise(1, 2000)
	file := reader{rest: Encode(nil, source, patchwork(1, source, 20000))[len(header):]}
	w, err := readWindow(&file, standardVersion, source, nil)
	if err != nil {
		t.Fatal(err)
	}
	modes, shapes := map[uint8]bool{}, map[[2]operation]bool{}
	for len(w.instructions.rest) > 0 {
		pair := codeTable[w.instructions.byte("")]
		shapes[[2]operation{pair[0].op, pair[1].op}] = true
		for _, inst := range pair {
			if inst.op == opCopy {
				modes[inst.mode] = true
			}
			if inst.op != opNone && inst.size == 0 {
				w.instructions.int("")
			}
		}
	}
	if len(modes) != modeCount || len(shapes) != 5 {
		t.Errorf("modes %v, shapes %v", modes, shapes)
	}
}

func TestSeveralWindows(t *testing.T) {
	source := noise(2, 3000)
	for seed := range uint64(50) {
		target := patchwork(seed, source, 3000)
		delta := encodeWindows(nil, source, target, 1+int(seed*seed))
		if got, err := Decode(nil, source, delta, len(target)); err != nil || !bytes.Equal(got, target) {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
}

func TestEditsCostAboutTheirSize(t *testing.T) {
	for _, size := range []int{1 << 10, 64 << 10, 5 << 20} {
		source := noise(3, size)
		fresh := noise(4, 300)
		for name, target := range map[string][]byte{
			"insert": slices.Concat(source[:size/3], fresh, source[size/3:]),
			"move":   slices.Concat(source[size/2+1:], fresh, source[7:size/2]),
		} {
			if delta := Encode(nil, source, target); len(delta) > len(fresh)+50 {
				t.Errorf("%s in %d bytes: a delta of %d", name, size, len(delta))
			}
		}
	}
}

func TestSourceIsFoundAgainAfterManyNewBytes(t *testing.T) {
	source := noise(3, 5<<20)
	fresh := noise(4, 1<<20)
	if delta := Encode(nil, source, slices.Concat(fresh, source[12345:][:20000])); len(delta) > len(fresh)+50 {
		t.Errorf("a delta of %d bytes for %d new ones", len(delta), len(fresh))
	}
}

// BenchmarkScaling shows that the bytes per second hold as the input grows.
func BenchmarkScaling(b *testing.B) {
	dented := func(source []byte) []byte {
		// Dents in a pattern would let a long target copy itself.
		target := slices.Clone(source)
		rng := rand.New(rand.NewPCG(1, 0))
		for range len(target) / 100 {
			target[rng.IntN(len(target))] = byte(rng.Uint32())
		}
		return target
	}
	for _, kind := range []string{"zero", "repeating", "random"} {
		for _, size := range []int{1e4, 1e5, 1e6, 1e7} {
			source := noise(1, size)
			target := noise(2, size)
			switch kind {
			case "zero":
				source = make([]byte, size)
				target = dented(source)
			case "repeating":
				source = bytes.Repeat([]byte("abcdefghij"), size/10)
				target = dented(source[3:])
			}
			delta, out := Encode(nil, source, target), make([]byte, 0, size)
			b.Run(fmt.Sprintf("encode/%s/%d", kind, size), func(b *testing.B) {
				b.SetBytes(int64(size))
				b.ResetTimer()
				for range b.N {
					delta = Encode(delta[:0], source, target)
				}
			})
			b.Run(fmt.Sprintf("decode/%s/%d", kind, size), func(b *testing.B) {
				b.SetBytes(int64(size))
				b.ResetTimer()
				for range b.N {
					if _, err := Decode(out, source, delta, size); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
