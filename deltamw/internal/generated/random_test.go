package generated

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/schematest"
	"github.com/tickdelta/tickdelta/deltamw/schema"
)

// randomWorld returns a schema with the types of several random ones, and some of its snapshots.
func randomWorld(t *testing.T, ticks int) (*schema.Schema, [][]byte) {
	rng := rand.New(rand.NewPCG(23, 23))
	var types []schema.Type
	for len(types) < 12 {
		for _, each := range schematest.NestedTypes(rng) {
			types = append(types, schema.Type{Name: fmt.Sprint("t", len(types)), Fields: each.Fields})
		}
	}
	s := schematest.Schema(t, types...)
	world := schematest.NewWorld(rng, s.Types())
	world.ASCII = true
	builder := schema.NewBuilder(s)
	var whole schema.World
	states := make([][]byte, ticks)
	for i := range states {
		world.Step()
		world.AddTo(builder, world.Types)
		if err := builder.FinishWorld(&whole); err != nil {
			t.Fatal(err)
		}
		// The viewer owns some entities, and so sees some of the restricted fields.
		states[i] = whole.AppendView(nil, &schema.Viewer{Client: 1})
	}
	return s, states
}

// damaged returns copies of each entity with a byte changed or cut off, and pairs of entities in any order.
func damaged(s *schema.Schema, states [][]byte) (all [][]byte) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, state := range states {
		snapshot, _ := s.Read(state)
		entities := slices.Collect(snapshot.All())
		for _, e := range entities {
			for range 6 {
				record := e.AppendTo(nil)
				record[rng.IntN(len(record))] ^= 1 << rng.IntN(8)
				all = append(all, record)
			}
			record := e.AppendTo(nil)
			all = append(all, record[:rng.IntN(len(record))], entities[rng.IntN(len(entities))].AppendTo(slices.Clone(record)))
		}
	}
	return all
}

func TestRandomSnapshotsReadAsInGo(t *testing.T) {
	s, states := randomWorld(t, 200)
	inputs := slices.Concat(states, damaged(s, states))
	var questions []string
	for _, input := range inputs {
		questions = append(questions, hex.EncodeToString(input))
	}
	eachLanguage(t, s, func(w workshop, language string) {
		w.write("dump_types.h", dumpInC(s))
		answers := w.answers(compilers[language](w, "dump"), questions)
		if len(answers) != len(inputs) {
			w.Fatalf("%d answers to %d snapshots", len(answers), len(inputs))
		}
		refused := 0
		for i, input := range inputs {
			snapshot, err := s.Read(input)
			if (err != nil) != (answers[i] == "malformed") {
				w.Fatalf("%x: Go says %v, and the program %.200s", input, err, answers[i])
			}
			if err != nil {
				refused++
			} else if i < len(states) {
				compareDump(w, language, s, snapshot, answers[i])
			}
		}
		if refused == 0 || refused == len(inputs)-len(states) {
			w.Errorf("%d damaged snapshots were refused, and the test needs some to pass", refused)
		}
	})
}

// dump walks the words that a program printed for a snapshot.
type dump struct {
	workshop
	language string
	words    []string
}

func compareDump(w workshop, language string, s *schema.Schema, snapshot schema.Snapshot, line string) {
	d := dump{w, language, strings.Fields(line)}
	types := s.Types()
	for e := range snapshot.All() {
		d.want("a type", e.Type)
		d.want("an id", e.ID)
		d.want("a generation", e.Generation)
		d.fields(types[e.Type].Fields, e.Field)
	}
	if len(d.words) > 0 {
		w.Fatalf("the program goes on with %.100q", d.words)
	}
}

// next returns a word as it reads for an integer and for a float, which TypeScript cannot tell apart.
func (d *dump) next() (plain, float string) {
	if len(d.words) == 0 {
		d.Fatal("the program printed too little")
	}
	plain, float, _ = strings.Cut(d.words[0], "/")
	d.words = d.words[1:]
	return plain, cmp.Or(float, plain)
}

func (d *dump) want(what, value any) {
	if got, _ := d.next(); got != fmt.Sprint(value) {
		d.Fatalf("%+v is %s, want %v", what, got, value)
	}
}

// wantFloat takes the bits of a double.
func (d *dump) wantFloat(f schema.Field, want, tolerance float64) {
	_, word := d.next()
	bits, err := strconv.ParseUint(word, 10, 64)
	got := math.Float64frombits(bits)
	if same := got == want || math.IsNaN(got) && math.IsNaN(want) || math.Abs(got-want) <= tolerance; err != nil || !same {
		d.Fatalf("%+v is %v, want %v: %v", f, got, want, err)
	}
}

func (d *dump) fields(fields []schema.Field, valueOf func(int) schema.Value) {
	for i, f := range fields {
		v := valueOf(i)
		switch {
		case v.Null() || v.Hidden():
			d.want(f, "null")
		case f.Key != "":
			for key, value := range v.Entries() {
				d.value(schema.Field{Kind: f.Key}, key)
				d.values(f, value)
			}
			d.want(f, fmt.Sprint("entries:", v.Len()))
		default:
			d.values(f, v)
		}
	}
}

func (d *dump) values(f schema.Field, v schema.Value) {
	for each := range v.All() {
		d.value(f, each)
	}
}

func (d *dump) value(f schema.Field, v schema.Value) {
	switch f.Kind {
	case schema.Bool:
		d.want(f, v.Bool())
	case schema.Int:
		d.want(f, v.Int())
	case schema.Uint:
		d.want(f, v.Uint())
	case schema.String:
		d.want(f, "x"+hex.EncodeToString(v.Bytes()))
	case schema.Bytes:
		for _, each := range v.Bytes() {
			d.want(f, each)
		}
	case schema.Struct:
		d.fields(f.Fields, v.Field)
	case schema.Time:
		precision := map[string]time.Duration{"C": 1, "C#": 100, "TypeScript": time.Millisecond}[d.language]
		d.want(f, fmt.Sprint(v.Time().Unix(), "+", v.Time().Truncate(precision).Nanosecond()))
	case schema.Duration:
		d.duration(f, v.Duration())
	case schema.Quaternion:
		for _, part := range v.Quaternion() {
			d.wantFloat(f, part, math.Ldexp(1, -f.Bits-1))
		}
	default:
		// A quantized value or an angle may have been narrowed, but not by as much as half a step.
		d.wantFloat(f, v.Float64(), (f.Step+math.Ldexp(f.Turn, -f.Bits))/3)
	}
}

func (d *dump) duration(f schema.Field, v time.Duration) {
	switch d.language {
	case "C":
		d.want(f, int64(v))
	case "C#":
		d.want(f, int64(v/100))
	default:
		d.wantFloat(f, float64(v)/1e6, 0)
	}
}

// dumpInC writes what the other languages do by reflection. It relies on names like t1 and f2.
func dumpInC(s *schema.Schema) []byte {
	out := []byte("static void dump(const struct game_entity *e) {\n")
	for i, t := range s.Types() {
		out = fmt.Appendf(out, "if (e->type == GAME_TYPE_T%d) {\n%s}\n", i, dumpFieldsInC(t.Name, "e->as."+t.Name, t.Fields))
	}
	return append(out, "}\n"...)
}

func dumpFieldsInC(parent, holder string, fields []schema.Field) string {
	var out strings.Builder
	for _, f := range fields {
		path, member := parent+"_"+f.Name, holder+"."+f.Name
		if f.Optional || len(f.Visible) > 0 {
			fmt.Fprintf(&out, "if (!%s.present) printf(\"null \"); else ", member)
			member += ".value"
		}
		if !f.List && f.Key == "" {
			fmt.Fprintf(&out, "{ %s }\n", dumpItemInC(path, member, f))
			continue
		}
		fmt.Fprintf(&out, "{ struct game_%[1]s_list %[1]s_rest = %s; %s;\n", path, member, declareInC(path, path, f))
		if f.List {
			fmt.Fprintf(&out, "while (game_next_%[1]s_list(&%[1]s_rest, &%[1]s)) { %s } }\n", path, dumpItemInC(path, path, f))
			continue
		}
		key := schema.Field{Kind: f.Key, Bits: f.KeyBits}
		fmt.Fprintf(&out, "%[2]s; while (game_next_%[1]s_list(&%[1]s_rest, &%[1]s_key, &%[1]s)) { %[3]s %[4]s }\n",
			path, declareInC(path, path+"_key", key), dumpItemInC(path, path+"_key", key), dumpItemInC(path, path, f))
		fmt.Fprintf(&out, "printf(\"entries:%%zu \", %s.count); }\n", member)
	}
	return out.String()
}

func declareInC(path, name string, f schema.Field) string {
	bits := 8
	for bits < f.Bits {
		bits *= 2
	}
	// This repeats the manual's rule for which values get a float.
	float := "double"
	if f.Kind == schema.Float32 || f.Bits > 0 && f.Bits <= 22 || f.Kind == schema.Quantized && max(-f.Min, f.Max)/f.Step <= 1<<22 {
		float = "float"
	}
	typeName, found := map[schema.Kind]string{
		schema.Bool: "bool", schema.Int: fmt.Sprint("int", bits, "_t"), schema.Uint: fmt.Sprint("uint", bits, "_t"),
		schema.String: "struct game_text", schema.Bytes: "struct game_bytes", schema.Time: "struct game_time",
		schema.Duration: "int64_t", schema.Struct: "struct game_" + path,
	}[f.Kind]
	if !found {
		typeName = float
	}
	if f.Len > 0 {
		name += fmt.Sprintf("[%d]", f.Len)
	}
	if f.Kind == schema.Quaternion {
		name += "[4]"
	}
	return typeName + " " + name
}

func dumpItemInC(path, value string, f schema.Field) string {
	if f.Kind == schema.Struct {
		return dumpFieldsInC(path, value, f.Fields)
	}
	loop := ""
	if f.Len > 0 {
		loop = fmt.Sprintf("for (int i = 0; i < %d; i++) ", f.Len)
		value += "[i]"
	}
	return fmt.Sprintf("%sDUMP_%s(%s);", loop, f.Kind, value)
}
