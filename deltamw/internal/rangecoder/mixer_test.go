package rangecoder

import (
	"math"
	"math/rand/v2"
	"testing"
)

// scramble gives rows random votes, some of them where sums wrap.
func scramble(rng *rand.Rand, rows []Row) {
	shift := rng.IntN(8)
	for i := range rows {
		for s := range rows[i] {
			rows[i][s] = int16(rng.Uint32()) >> shift
		}
	}
}

func TestFastMixingEqualsPortable(t *testing.T) {
	type world struct {
		mixer  Mixer
		shared SharedMixer
		hashed HashedMixer
		e      Encoder
		d      Decoder
	}
	rng := rand.New(rand.NewPCG(7, 8))
	for range 100 {
		fast := new(world)
		for i := range fast.mixer.Banks {
			scramble(rng, fast.mixer.Banks[i][:])
		}
		scramble(rng, fast.shared.Rows[:])
		scramble(rng, fast.hashed.Rows[:])
		// Four times this row sums to the one vote that has no opposite.
		fast.shared.Rows[0][3] = (math.MinInt16 + voteBias) / 4
		copied := *fast
		slow := &copied
		for i := range 400 {
			contexts, rate, symbol := rng.Uint64()*uint64(i), rng.Uint32N(256), rng.Uint32N(SymbolCount)
			// A damaged payload can put the point beyond the width.
			width := rng.Uint64()>>rng.IntN(32) | minWidth
			point := rng.Uint64N(width) << rng.IntN(2)
			both := func(run func(), what string) {
				fast.e.width, slow.e.width, fast.d.width, slow.d.width = width, width, width, width
				fast.d.point, slow.d.point = point, point
				run()
				if fast.e.low != slow.e.low || fast.e.width != slow.e.width || fast.d.point != slow.d.point || fast.d.width != slow.d.width {
					t.Fatalf("%s narrowed differently", what)
				}
				if fast.e.update != slow.e.update {
					t.Fatalf("%s reported another update", what)
				}
			}
			both(func() {
				encodeShared(&fast.e, &fast.shared, contexts, rate, symbol)
				encodeSharedPortable(&slow.e, &slow.shared, contexts, rate, symbol)
				if a, b := decodeShared(&fast.d, &fast.shared, contexts, rate), decodeSharedPortable(&slow.d, &slow.shared, contexts, rate); a != b {
					t.Fatalf("SharedMixer decoded %d and, portably, %d", a, b)
				}
			}, "SharedMixer")
			both(func() {
				encodeHashed(&fast.e, &fast.hashed, contexts, rate, symbol)
				encodeHashedPortable(&slow.e, &slow.hashed, contexts, rate, symbol)
				if a, b := decodeHashed(&fast.d, &fast.hashed, contexts, rate), decodeHashedPortable(&slow.d, &slow.hashed, contexts, rate); a != b {
					t.Fatalf("HashedMixer decoded %d and, portably, %d", a, b)
				}
			}, "HashedMixer")
			both(func() {
				encodeMixed(&fast.e, &fast.mixer, contexts, rate, symbol)
				encodeMixedPortable(&slow.e, &slow.mixer, contexts, rate, symbol)
				if a, b := decodeMixed(&fast.d, &fast.mixer, contexts, rate), decodeMixedPortable(&slow.d, &slow.mixer, contexts, rate); a != b {
					t.Fatalf("Mixer decoded %d and, portably, %d", a, b)
				}
			}, "Mixer")
		}
		if fast.mixer != slow.mixer || fast.shared != slow.shared || fast.hashed != slow.hashed {
			t.Fatal("the two forms learned different votes")
		}
	}
}

func TestMixerFindsTheContextThatMatters(t *testing.T) {
	const symbols = 20000
	for bank := range 8 {
		rng := rand.New(rand.NewPCG(9, 10))
		var e Encoder
		e.Reset(nil)
		m := new(Mixer)
		for range symbols {
			contexts := rng.Uint64()
			e.Mixed(m, contexts, 128, uint32(contexts>>(8*bank))%SymbolCount)
		}
		if bits := 8 * len(e.Finish()); bits > symbols/2 {
			t.Errorf("%d symbols that context %d gives away took %d bits", symbols, bank, bits)
		}
	}
}

func TestUnlearningLeavesNoTrace(t *testing.T) {
	type lesson struct {
		contexts      uint64
		mixed, hashed Row
	}
	rng := rand.New(rand.NewPCG(11, 12))
	var e Encoder
	e.Reset(nil)
	mixer, hashed := new(Mixer), new(HashedMixer)
	lessons := make([]lesson, 2000)
	for i := range lessons {
		// So few contexts that a hashed row is often selected twice.
		l := &lessons[i]
		l.contexts = rng.Uint64() & 0x0103_0103_0103_0103
		e.Mixed(mixer, l.contexts, 255, rng.Uint32N(SymbolCount))
		l.mixed = *e.Update()
		e.Hashed(hashed, l.contexts, 255, rng.Uint32N(SymbolCount))
		l.hashed = *e.Update()
	}
	if *mixer == (Mixer{}) || *hashed == (HashedMixer{}) {
		t.Fatal("nothing was learned")
	}
	for _, i := range rng.Perm(len(lessons)) {
		mixer.Unlearn(lessons[i].contexts, &lessons[i].mixed)
		hashed.Unlearn(lessons[i].contexts, &lessons[i].hashed)
	}
	if *mixer != (Mixer{}) || *hashed != (HashedMixer{}) {
		t.Error("some votes remain")
	}
}
