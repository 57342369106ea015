package c_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

type item struct {
	Name  string
	Count int16
	Tags  []string
}

type hero struct {
	Position [3]float32
	Speed    [3]float32
	Depth    float64
	Health   int32
	Alive    bool
	Name     string
	Target   *uint64
	Seen     time.Time
	Path     []int16
	Words    []string
	Bag      []item
	Scores   map[string]uint8
	Slots    map[int16]item
}

type coin struct {
	X, Y int32
}

// nestedSchema has every shape of blob that the field codecs tell apart.
var nestedSchema = testkit.Must(schema.FromStructs(hero{}, coin{}))

func edit[T any](rng *rand.Rand, list []T, added T) []T {
	at := rng.IntN(len(list) + 1)
	switch roll := rng.IntN(8); {
	case roll < 2:
		return slices.Insert(list, at, added)
	case roll == 2 && at < len(list):
		return slices.Delete(list, at, at+1)
	case roll == 3 && at < len(list):
		list[at] = added
	}
	return list
}

func (h *hero) step(rng *rand.Rand) {
	word := fmt.Sprint([]string{"axe", "shield of ", "potion "}[rng.IntN(3)], rng.IntN(6))
	some := item{Name: word, Count: int16(rng.IntN(9) - 3), Tags: []string{"rare", word}[:rng.IntN(3)]}
	for i := range h.Position {
		h.Speed[i] += float32(rng.IntN(3)-1) / 8
		h.Position[i] += h.Speed[i] / 30
	}
	h.Depth += rng.NormFloat64()
	h.Health -= rng.Int32N(2)
	h.Alive = h.Health%7 != 0
	h.Seen = time.Unix(1e9, int64(h.Health)*1e7)
	h.Target = []*uint64{nil, new(uint64)}[rng.IntN(2)]
	h.Name = string(edit(rng, []byte(h.Name), byte('a'+rng.IntN(26))))
	h.Path = edit(rng, h.Path, int16(rng.IntN(999)))
	h.Words = edit(rng, h.Words, word)
	h.Bag = edit(rng, h.Bag, some)
	h.Scores[word] += uint8(rng.IntN(2))
	h.Slots[some.Count] = some
	delete(h.Slots, int16(rng.IntN(9)-3))
}

// nestedStates returns a game of nestedSchema in which entities move, come and go.
func nestedStates(tb testing.TB, seed uint64, count int) (states [][]byte) {
	tb.Helper()
	rng := rand.New(rand.NewPCG(seed, 0))
	heroes := make([]hero, 4)
	for i := range heroes {
		heroes[i] = hero{Scores: map[string]uint8{}, Slots: map[int16]item{}}
	}
	bindHero := testkit.Must(schema.Bind[hero](nestedSchema))
	bindCoin := testkit.Must(schema.Bind[coin](nestedSchema))
	for tick := range count {
		builder := schema.NewBuilder(nestedSchema)
		for i := range heroes {
			if rng.IntN(4) > 0 {
				heroes[i].step(rng)
			}
			if rng.IntN(12) > 0 {
				bindHero.Add(builder, uint64(100*i), uint32(tick/20*(i%2)), &heroes[i])
			}
		}
		for id := tick / 3; id < tick/3+5; id++ {
			bindCoin.Add(builder, uint64(id), 0, &coin{X: int32(id * id), Y: int32(tick * (id % 2))})
		}
		states = append(states, testkit.Must(builder.Finish(nil)))
	}
	return states
}

// encodeStates codes each state against the one that came lag before it.
func encodeStates(c codec.Codec, states [][]byte, lag int) (payloads [][]byte) {
	held := make([]codec.Baseline, lag)
	for i, state := range states {
		payload, memo, err := c.Encode(nil, held[i%lag], state)
		if err != nil {
			panic(err)
		}
		held[i%lag].Release()
		held[i%lag] = codec.Baseline{State: state, Memo: memo}
		payloads = append(payloads, payload)
	}
	return payloads
}

// chatter returns messages as a game might send them: text whose numbers grow, packed structs, and some noise.
func chatter(seed uint64, count int) (messages [][]byte) {
	rng := rand.New(rand.NewPCG(seed, 1))
	for i := range count {
		var message []byte
		switch roll := rng.IntN(20); {
		case roll < 8:
			message = fmt.Appendf(nil, `{"type":"move","seq":%d,"x":%.2f,"y":%d,"run":%v}`, i, float64(i)*0.37, rng.IntN(200), i%9 < 4)
		case roll < 16:
			message = append([]byte{7, 0, byte(i), byte(i >> 8), byte(rng.IntN(3))}, make([]byte, 90)...)
			message[70] = byte(i / 5)
		case roll < 18:
			message = fmt.Appendf(nil, "say %s", "good game, well played, good game"[rng.IntN(20):])
		case roll < 19:
			message = testkit.Noise(uint64(i), rng.IntN(60))
		case i%3 == 0:
			message = testkit.Pattern(rng.IntN(9000))
		}
		messages = append(messages, message)
	}
	return messages
}
