package c_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/fields"
	"github.com/tickdelta/tickdelta/deltamw/playout"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/generate"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

// games are the schemas of tests/entities.c, in its order. All but the first are those of vectors.
var games = []string{"nested", "every-kind", "evolved"}

var generateHeaders = sync.OnceFunc(func() {
	for i, game := range games {
		s := nestedSchema
		if i > 0 {
			s = testkit.Must(schema.Load("../../conformance/v1/" + game + ".toml"))
		}
		name := strings.ReplaceAll(game, "-", "_")
		testkit.Must(0, os.WriteFile(filepath.Join(built, name+".h"), generate.C(s, name), 0o600))
	}
})

func (d *driver) watchEntities(stream, game string) {
	if !slices.Contains(games, game) {
		d.fatal("tests/entities.c lacks the schema ", game)
	}
	d.do("option entities", stream)
	d.do("option game", slices.Index(games, game))
}

// differing returns the fields that a line of print_changes names. For a created
// entity the line also has the part of the union that belongs to larger types.
func differing(words []string, fieldCount int) []string {
	return slices.DeleteFunc(slices.Clone(words[4:]), func(index string) bool { return words[0] == "created" && toInt(index) >= fieldCount })
}

// entityLine spells an entity of nestedSchema as tests/entities.c does, blended towards a later one.
func entityLine(label string, e, later schema.Entity, t float64) string {
	const heroType, depth, health, name, bag = 0, 2, 3, 5, 10
	if e.Type != heroType {
		return fmt.Sprintf("%s %d coin %d %d", label, e.ID, e.Field(0).Int(), e.Field(1).Int())
	}
	blended := playout.Number(&nestedSchema.Types()[heroType].Fields[depth], e.Field(depth), later.Field(depth), t)
	return fmt.Sprintf("%s %d hero %.6f %d '%s' %d", label, e.ID, blended, e.Field(health).Int(), e.Field(name).Bytes(), e.Field(bag).Len())
}

func changeLines(change schema.Change) []string {
	kinds := map[schema.Event]string{schema.Created: "created", schema.Changed: "changed", schema.Removed: "removed"}
	line := fmt.Sprintf("%s %d %d %d", kinds[change.Event], change.Type, change.ID, change.Generation)
	for field := range nestedSchema.Types()[change.Type].Fields {
		if change.Event == schema.Created || change.Event == schema.Changed && !change.Field(field).Equal(change.Old.Field(field)) {
			line += fmt.Sprint(" ", field)
		}
	}
	old := change.Entity
	if change.Event == schema.Changed {
		old = change.Old
	}
	return []string{line, entityLine("old", old, old, 0), entityLine("now", change.Entity, change.Entity, 0)}
}

func TestGeneratedTypesGetTheEventsAndBlendsOfAMatch(t *testing.T) {
	d := sanitized.driver(t)
	d.do("codecs -1 0", nestedSchema.CanonicalBytes())
	d.do("interpolate 1 30")
	d.watchEntities("1", "nested")
	l := newLink(t, d, path{delay: 40 * ms, jitter: 40 * ms, loss: 0.1}, deltamw.Config{Codecs: []codec.Codec{fields.New(nestedSchema)}})
	l.run(2 * time.Second)

	states := nestedStates(t, 4, 100)
	blended := 0
	for tick, state := range states {
		testkit.NoError(t, l.server.Publish(1, uint32(tick), state))
		l.run(tickTime)
		results := d.do("sample", l.now, 1)
		if len(results) == 0 {
			continue
		}
		var earlier, later int
		var blend float64
		testkit.Must(fmt.Sscanf(results[0], "frame %d %d %g", &earlier, &later, &blend))
		var want []string
		for _, pair := range playout.Pairs(nil, testkit.Must(nestedSchema.Read(states[earlier])), testkit.Must(nestedSchema.Read(states[later]))) {
			want = append(want, entityLine("blend", pair[0], pair[1], blend))
		}
		wantLines(t, results[0], results[1:], want)
		if blend > 0 {
			blended++
		}
	}
	testkit.WantBetween(t, "frames between two states", blended, 80, 100)

	tracker := schema.NewTracker(nestedSchema)
	events := map[schema.Event]int{}
	var got, want []string
	for _, line := range l.atClient {
		switch words := strings.Fields(line); words[0] {
		case "message":
			for _, change := range testkit.Must(tracker.Update(states[toInt(words[3])])) {
				want = append(want, changeLines(change)...)
				events[change.Event]++
			}
		case "created":
			got = append(got, strings.Join(append(words[:4:4], differing(words, len(nestedSchema.Types()[toInt(words[1])].Fields))...), " "))
		default:
			got = append(got, line)
		}
	}
	wantLines(t, "the events", got, want)
	testkit.WantBetween(t, "the rarest event", min(events[schema.Created], events[schema.Changed], events[schema.Removed]), 20, len(want))
}

func TestGeneratedCodeGivesNoEventsForBytesThatAreNoSnapshot(t *testing.T) {
	d := sanitized.driver(t)
	d.watchEntities("1", "nested")
	l := newLink(t, d, calm, deltamw.Config{})
	l.run(time.Second)
	state := nestedStates(t, 4, 1)[0]
	for tick, published := range [][]byte{state[:len(state)-1], state} {
		testkit.NoError(t, l.server.Publish(1, uint32(tick), published))
		l.run(time.Second)
	}
	wantLines(t, "errors", l.errors, []string{"malformed", "malformed"})
	wantLines(t, "what the game got", l.atClient, onStream(l.atClient, 1))
}
