package generated

import (
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

type Stack struct {
	Item   string
	Weight float32
}

type Player struct {
	Name      string
	Position  [2]float32 `delta:",min=-512,max=512,step=0.25"`
	Yaw       float32    `delta:",angle,bits=8,turn=360"`
	Heading   float64    `delta:",interpolate=angle,turn=360"`
	Rotation  [4]float32 `delta:",quaternion"`
	Exact     [4]float64 `delta:",interpolate=quaternion"`
	Frame     float32    `delta:",interpolate=none"`
	HitPoints int16      `delta:",interpolate=linear"`
	Gold      uint64     `delta:",interpolate=linear"`
	Aim       *float32   `delta:",visible=owner"`
	Held      *Stack
	Bag       []Stack
	Scores    map[string]int32
	Visited   map[uint8]struct{}
	Joined    time.Time
	Reload    time.Duration `delta:",unit=ms"`
}

// twoTicks returns the snapshots that the programs named typed read and blend. In the second, Aim is hidden.
func twoTicks(t *testing.T, s *schema.Schema) (lines []string) {
	aim := float32(3)
	first := Player{
		Name: "\ufeffZoë 🎲", Position: [2]float32{-10, 0.25}, Yaw: 337.5, Heading: 10,
		Rotation: [4]float32{0, 0, 0, 1}, Exact: [4]float64{0, 0, 0, 1}, Frame: 1, HitPoints: -10, Gold: math.MaxUint64, Aim: &aim,
		Held: &Stack{"axe", 2}, Bag: []Stack{{"ore", 1}, {"log", 4}},
		// These keys ascend in UTF-8, and descend in UTF-16.
		Scores:  map[string]int32{"\uff21": -1, "🎲": 6},
		Visited: map[uint8]struct{}{200: {}},
		Joined:  time.Date(2001, 2, 3, 4, 5, 6, 7e6, time.UTC), Reload: 1500 * time.Millisecond,
	}
	second := Player{
		Position: [2]float32{10, 1.25}, Yaw: 22.5, Heading: 330, Rotation: [4]float32{0, 0, 1, 0}, Exact: [4]float64{0, 0, -0.6, -0.8},
		Frame: 2, HitPoints: 11, Gold: math.MaxUint64 - 10, Held: &Stack{"bow", 4}, Bag: []Stack{{"ore", 3}, {"log", 4}},
	}
	players := testkit.Must(schema.Bind[Player](s))
	builder := schema.NewBuilder(s)
	var world schema.World
	for i, p := range []Player{first, second} {
		players.Add(builder, math.MaxUint64-1, 7, &p).SetOwner(uint64(1 + i))
		testkit.NoError(t, builder.FinishWorld(&world))
		lines = append(lines, hex.EncodeToString(world.AppendView(nil, &schema.Viewer{Client: 1})))
	}
	return lines
}

// Each program checks the values itself, as a game would use them, and then prints the schema that it was built with.
func TestTypedValuesAreReadAndBlended(t *testing.T) {
	s := testkit.Must(schema.FromStructs(Player{}))
	want := []string{fmt.Sprintf("%x %x", s.Hash(), s.CanonicalBytes())}
	eachLanguage(t, s, func(w workshop, language string) {
		if got := w.answers(compilers[language](w, "typed"), twoTicks(w.T, s)); !slices.Equal(got, want) {
			w.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestLintersFindNothing(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t, testkit.Must(schema.FromStructs(Player{})))
	w.run("biome", "lint", "--error-on-warnings", "game.mts", "typed.mts", "dump.mts", "node.d.ts")
	w.run("cppcheck", "--quiet", "--error-exitcode=1", "--enable=warning,performance,portability", "--std=c99", "typed.c")
}
