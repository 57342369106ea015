package tunnel

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw"
)

func noise(r *rand.Rand, size int) []byte {
	b := make([]byte, size)
	for i := range b {
		b[i] = byte(r.Uint32())
	}
	return b
}

// drift changes one byte in twenty.
func drift(r *rand.Rand, b []byte) []byte {
	for range len(b)/20 + 1 {
		b[r.IntN(len(b))]++
	}
	return b
}

// streamsOf sends the kinds in turn for some rounds, and returns the stream of each in every round.
func streamsOf(p *Packer, r *rand.Rand, kinds [][]byte, rounds int) (streams [][]deltamw.StreamID) {
	for range rounds {
		var round []deltamw.StreamID
		for _, kind := range kinds {
			round = append(round, p.Pack(Message{Data: drift(r, kind)}).Stream)
		}
		streams = append(streams, round)
	}
	return streams
}

func wantApart(t *testing.T, rounds [][]deltamw.StreamID) {
	t.Helper()
	last := rounds[len(rounds)-1]
	if distinct := slices.Compact(slices.Sorted(slices.Values(last))); len(distinct) != len(last) || slices.ContainsFunc(last, Shared) {
		t.Errorf("the kinds have the streams %v, want one of its own for each", last)
	}
	for i, round := range rounds {
		if !slices.Equal(round, last) {
			t.Fatalf("round %d has the streams %v, and the last %v", i, round, last)
		}
	}
}

func TestKindsOfOneSizeGetStreamsOfTheirOwn(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	kinds := [][]byte{noise(r, 200), noise(r, 200), noise(r, 200), noise(r, 40), noise(r, 9000)}
	wantApart(t, streamsOf(NewPacker(Terms{Game: UDP}, nil), r, kinds, 50)[1:])
}

func TestFragmentsThatResembleEachOtherAreKeptApart(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	common := noise(r, 500)
	var fragments [][]byte
	for range 6 {
		fragments = append(fragments, append(slices.Clone(common), noise(r, 900)...))
	}
	wantApart(t, streamsOf(NewPacker(Terms{Game: UDP}, nil), r, fragments, 50)[2:])
}

func TestAShiftKeepsAMessageInItsKind(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	p := NewPacker(Terms{Game: UDP}, nil)
	state := noise(r, 600)
	want := streamsOf(p, r, [][]byte{state}, 5)[4][0]
	if got := p.Pack(Message{Data: append(noise(r, 13), state...)}).Stream; got != want {
		t.Errorf("the shifted state has stream %d, want %d", got, want)
	}
}

func TestNoiseTakesNoStream(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	p := NewPacker(Terms{Game: UDP}, nil)
	for i := range 2000 {
		if stream := p.Pack(Message{Data: noise(r, 100+r.IntN(1400))}).Stream; !Shared(stream) {
			t.Fatalf("message %d of noise has stream %d", i, stream)
		}
	}
}

func TestSurplusKindsShareAStreamUntilOthersFallSilent(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 5))
	p := NewPacker(Terms{Game: TCP}, nil)
	var kinds [][]byte
	for range p.reliable.places + 4 {
		kinds = append(kinds, noise(r, 100))
	}
	surplus := kinds[p.reliable.places:]
	last := streamsOf(p, r, kinds, 100)[99]
	if want := slices.Repeat([]deltamw.StreamID{firstReliable}, 4); !slices.Equal(last[p.reliable.places:], want) || slices.Max(last) >= firstDatagram {
		t.Errorf("the streams are %v, want the last four shared", last)
	}
	wantApart(t, streamsOf(p, r, surplus, staleAfter)[staleAfter/2:])
}

func BenchmarkPack(b *testing.B) {
	r := rand.New(rand.NewPCG(6, 6))
	var random [][]byte
	for range 64 {
		random = append(random, noise(r, 1200))
	}
	for name, messages := range map[string][][]byte{"noise": random, "three-kinds": random[:3]} {
		b.Run(name, func(b *testing.B) {
			p := NewPacker(Terms{Game: ENet, Headers: true}, nil)
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				p.Pack(Message{Data: messages[i%len(messages)]})
			}
		})
	}
}
