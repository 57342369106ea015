package stkfields

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/plugins/plugintest"
)

func state(objects ...object) []byte {
	b := append([]byte(prefix), 0, 0, 1, 2, byte(len(objects)))
	for _, o := range objects {
		b = append(append(b, byte(len(o.id))), o.id...)
	}
	for _, o := range objects {
		b = append(binary.BigEndian.AppendUint16(b, uint16(len(o.data))), o.data...)
	}
	return b
}

// roundTrip returns the canonical snapshot and its entities of each type, or nil if it was declined.
func roundTrip(tb testing.TB, e *Encoder, snapshot []byte) (canonical []byte, counts [typeOther + 1]int) {
	tb.Helper()
	b := schema.NewBuilder(e.schema)
	if e.Split(b, snapshot) != nil {
		return nil, counts
	}
	canonical, err := b.Finish(nil)
	if err != nil {
		tb.Fatal(err)
	}
	fields, _ := e.schema.Read(canonical)
	if joined, err := e.Join(nil, fields); err != nil || !bytes.Equal(joined, snapshot) {
		tb.Fatalf("%x\njoins to %x, %v", snapshot, joined, err)
	}
	for entity := range fields.All() {
		counts[entity.Type]++
	}
	return canonical, counts
}

func TestRecordedRaces(t *testing.T) {
	e, product := New(), 1.0
	races := []string{"race4", "race8", "race24", "race8-60hz"}
	for _, race := range races {
		snapshots := plugintest.Load(t, testenv.Data(t, "traces", "stk-"+race+"-state.trace.zst"))[:600]
		for i, snapshot := range snapshots {
			// Only the manager of the items stays bytes.
			if _, counts := roundTrip(t, e, snapshot); counts[typeOther] != 1 {
				t.Fatalf("%s, frame %d has these entities: %v", race, i, counts)
			}
		}
		report := plugintest.Run(t, e, snapshots)
		product *= report.Bytes / report.LearnedBytes
	}
	if ratio := math.Pow(product, 1/float64(len(races))); ratio > 0.9 {
		t.Errorf("it takes %.3f of learned", ratio)
	}
}

// randomStates has objects of every kind, with random data that is cut to a size at which it parses, if there is one.
func randomStates(e *Encoder, count int) (states [][]byte) {
	source := rand.NewChaCha8([32]byte{})
	ids := map[int][]byte{typeKart: {idKart, 0}, typeProjectile: {idRubberBall, 1, 0, 0, 0, 9}, typeScenery: {idScenery, 0, 3}}
	for range count {
		objects := []object{{id: []byte{0, 0}}, {id: []byte{1}, data: []byte("items")}}
		for typ := typeKart; typ < typeOther; typ++ {
			o, w := object{ids[typ], make([]byte, 300)}, new(walk)
			_, _ = source.Read(o.data)
			w.read(e.layouts[typ], o)
			o.data = o.data[:len(o.data)-len(w.data)]
			objects = append(objects, o)
		}
		states = append(states, state(objects...))
	}
	return states
}

func TestRandomObjectsComeBack(t *testing.T) {
	e, digest := New(), sha256.New()
	states := randomStates(e, 2000)
	for _, snapshot := range states {
		canonical, counts := roundTrip(t, e, snapshot)
		if counts != [...]int{1, 1, 1, 1, 2} {
			t.Fatalf("%x has these entities: %v", snapshot, counts)
		}
		digest.Write(canonical)
	}
	// Ends on different platforms must agree. If this changes on purpose, so does the version.
	if got, want := fmt.Sprintf("%s %x", e.Describe().Version, digest.Sum(nil)[:8]), "1 52841b302319a2cc"; got != want {
		t.Errorf("version and digest are %s, want %s", got, want)
	}
	plugintest.Run(t, e, states[:50])
}

func TestEveryHalfComesBack(t *testing.T) {
	e := New()
	for half := 0; half < 1<<16; {
		var objects []object
		for id := range byte(128) {
			body := make([]byte, 16, 28)
			for range 6 {
				body = binary.BigEndian.AppendUint16(body, uint16(half))
			}
			objects, half = append(objects, object{[]byte{idScenery, id}, body}), half+1
		}
		if _, counts := roundTrip(t, e, state(objects...)); counts[typeScenery] != len(objects) {
			t.Fatal(counts)
		}
	}
}

func TestWhatIsDeclined(t *testing.T) {
	e := New()
	good := state(object{[]byte{1}, nil}, object{[]byte{idKart, 0}, []byte("too short for a kart")})
	if _, counts := roundTrip(t, e, good); counts[typeOther] != 2 {
		t.Errorf("a kart that does not parse: %v", counts)
	}
	bad := [][]byte{
		append(slices.Clone(good), 0), append([]byte{4, 0}, good[2:]...),
		state(object{id: []byte{2}}, object{id: []byte{1}}), state(object{id: []byte{1}}, object{id: []byte{1}}),
		state(object{}), state(object{id: make([]byte, maxID+1)}),
	}
	for size := range good {
		bad = append(bad, good[:size])
	}
	for _, snapshot := range bad {
		if canonical, _ := roundTrip(t, e, snapshot); canonical != nil {
			t.Errorf("%x was taken", snapshot)
		}
	}
}

func FuzzSplitAndJoin(f *testing.F) {
	e := New()
	for _, snapshot := range randomStates(e, 4) {
		canonical, _ := roundTrip(f, e, snapshot)
		f.Add(snapshot)
		f.Add(canonical)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		roundTrip(t, e, data)
		if fields, err := e.schema.Read(data); err == nil {
			if joined, err := e.Join(nil, fields); err == nil && !bytes.HasPrefix(joined, []byte(prefix)) {
				t.Errorf("joined %x", joined)
			}
		}
	})
}

func ExampleNew() {
	for _, typ := range New().Describe().Schema.Types() {
		fmt.Println(typ.Name)
	}
	// Output:
	// state
	// kart
	// projectile
	// scenery
	// other
}
