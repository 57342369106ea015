package pbfields_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/plugins/plugintest"
	"github.com/tickdelta/tickdelta/plugins/protobuf/pbfields"
)

func compile(tb testing.TB, resolver *protocompile.SourceResolver) protoreflect.MessageDescriptor {
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(resolver)}
	return testkit.Must(compiler.Compile(tb.Context(), "world.proto"))[0].Messages().ByName("World")
}

func world(tb testing.TB) protoreflect.MessageDescriptor {
	return compile(tb, &protocompile.SourceResolver{ImportPaths: []string{"../testdata"}})
}

func source(tb testing.TB, text string) protoreflect.MessageDescriptor {
	files := map[string]string{"world.proto": text}
	return compile(tb, &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(files)})
}

func encode(md protoreflect.MessageDescriptor, text string) []byte {
	m := dynamicpb.NewMessage(md)
	testkit.Must(0, prototext.Unmarshal([]byte(text), m))
	return testkit.Must(proto.MarshalOptions{Deterministic: true}.Marshal(m))
}

// roundTrip returns the fields of a snapshot, or false if it was declined.
func roundTrip(t *testing.T, e *pbfields.Encoder, snapshot []byte) (schema.Snapshot, bool) {
	t.Helper()
	s := e.Describe().Schema
	b := schema.NewBuilder(s)
	if e.Split(b, snapshot) != nil {
		return schema.Snapshot{}, false
	}
	fields := testkit.Must(s.Read(testkit.Must(b.Finish(nil))))
	if joined, err := e.Join([]byte("x"), fields); err != nil || !bytes.Equal(joined[1:], snapshot) {
		t.Fatalf("%x\njoins to %x, %v", snapshot, joined, err)
	}
	return fields, true
}

// describe lists the entities as type:id, with a ! for each message that has notes.
func describe(e *pbfields.Encoder, fields schema.Snapshot) string {
	types := e.Describe().Schema.Types()
	var words []string
	for entity := range fields.All() {
		typ := types[entity.Type]
		word := fmt.Sprintf("%s:%x", strings.TrimPrefix(typ.Name, "World."), entity.ID)
		for i, f := range typ.Fields {
			if strings.HasSuffix(f.Name, "#notes") && len(entity.Field(i).Bytes()) > 0 {
				word += "!"
			}
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestWhatBecomesAnEntity(t *testing.T) {
	md := world(t)
	e := testkit.Must(pbfields.New(md))
	for text, want := range map[string]string{
		``: "World:0",
		`tick: 5 scalars {a: true b: GRIM c: -1 d: -2 e: 3 f: -4 g: -5 h: 6 i: "\xff" j: [true, false] k: [-0, nan] l: GRIM}`: "World:0",
		`players {id: 9 position {} ammo: 0 scores: [0, -1] loose: [1, 2] tags: ""} players {}`:                               "World:0 players:0 players:9",
		`players {id: 3 items {item_id: 2} items {item_id: 1}} players {id: 4 items {}}`:                                      "World:0 players:3 players:4 players.items:30001 players.items:30002 players.items:40000",
		`players {id: 3} players {id: 3} players {id: -1}`:                                                                    "World:0 players:3 players:10000000000 players:ffffffffffffffff",
		`heat {key: 0 value: 0} heat {key: 17 value: 1} sides {key: true}`:                                                    "World:0 heat:0 heat:11 sides:1",
		`teams {key: "a" value {members {uuid: "a"}}}`:                                                                        "World:0 teams:e8b7be43 teams.value.members:e8b8a6fabe43",
		`path {x: 1} path {} countdown: 0`:                                                                                    "World:0! path:0 path:1",
		`tree {children {} next {children {}}} legacy {level: 0 marks: [1, 2] member {}}`:                                     "World:0 tree.children:0",
	} {
		if fields, _ := roundTrip(t, e, encode(md, text)); describe(e, fields) != want {
			t.Errorf("%s\ngives %s, want %s", text, describe(e, fields), want)
		}
	}
}

var oddEncodings = map[string]string{
	"fields out of order":       "1202 0801 0805",
	"a zero that is written":    "0800",
	"an id that is written 0":   "1202 0800",
	"a scalar twice":            "0801 0802",
	"a message twice":           "4a02 0801 4a02 1801",
	"two cases of a oneof":      "3001 2a00",
	"a padded value":            "0885 00",
	"a padded tag":              "8800 05",
	"a padded length":           "1282 00 0801",
	"a value out of range":      "08 8080808010",
	"a bool of 2":               "4a02 0802",
	"a short negative int32":    "1206 08ffffffff0f",
	"the wrong wire type":       "0d 01000000",
	"unknown fields":            "0801 f801 07 1200 fa01 01 41",
	"a group and an extension":  "5a07 1b08011c a00601",
	"interleaved lists":         "1202 0802 4200 1202 0801 4200",
	"unpacked for packed":       "1204 2801 2802",
	"packed for unpacked":       "1206 3204 01000000",
	"packed in pieces":          "1208 2a0101 2803 2a0102",
	"an empty packed field":     "1202 2a00",
	"a padded packed value":     "1205 2a03 01 8100",
	"a packed value cut short":  "1205 3203 010000",
	"a map entry in reverse":    "2207 150000803f 0802",
	"a broken nested message":   "1203 0801 ff",
	"a signalling NaN, twice":   "420a 0d0100807f 0d0100807f",
	"the largest number, first": "faffffff0f00 0801",
}

func TestOddEncodingsComeBack(t *testing.T) {
	e := testkit.Must(pbfields.New(world(t)))
	for name, text := range oddEncodings {
		if fields, ok := roundTrip(t, e, testkit.Hex(text)); !ok || !strings.Contains(describe(e, fields), "!") {
			t.Errorf("%s: taken %v, as %s", name, ok, describe(e, fields))
		}
	}
	for _, text := range []string{"08", "00", "1205 08", "1c"} {
		if _, ok := roundTrip(t, e, testkit.Hex(text)); ok {
			t.Errorf("%s was taken for a message", text)
		}
	}
}

// scramble writes a random message that strays from the usual encoding in every way.
func scramble(r *rand.Rand, md protoreflect.MessageDescriptor, depth int) (b []byte) {
	numbers := [...]uint64{0, 1, 2, 3, 300, math.MaxInt32, math.MaxUint32, 1 << 63, math.MaxUint64}
	varint := func(b []byte, v uint64) []byte {
		if b = protowire.AppendVarint(b, v); r.IntN(30) == 0 && v < 1<<56 {
			b[len(b)-1] |= 0x80
			b = append(b, 0)
		}
		return b
	}
	scalar := func(b []byte, wire protowire.Type) []byte {
		switch v := numbers[r.IntN(len(numbers))]; wire {
		case protowire.Fixed32Type:
			return protowire.AppendFixed32(b, uint32(v))
		case protowire.Fixed64Type:
			return protowire.AppendFixed64(b, v)
		default:
			return varint(b, v)
		}
	}
	for range r.IntN(max(12-3*depth, 2)) * min(md.Fields().Len(), 1) {
		fd := md.Fields().Get(r.IntN(md.Fields().Len()))
		number, wire, kind := fd.Number(), protowire.VarintType, fd.Kind().String()
		switch {
		case r.IntN(20) == 0:
			number += protowire.Number(r.IntN(2)) * (50 - number)
		case kind == "float" || strings.HasSuffix(kind, "fixed32"):
			wire = protowire.Fixed32Type
		case kind == "double" || strings.HasSuffix(kind, "fixed64"):
			wire = protowire.Fixed64Type
		case kind == "string" || kind == "bytes" || kind == "message":
			wire = protowire.BytesType
		}
		var content []byte
		switch {
		case wire == protowire.BytesType && fd.Message() != nil:
			content = scramble(r, fd.Message(), depth+1)
		case wire == protowire.BytesType || fd.IsList() && r.IntN(2) == 0:
			for range r.IntN(4) {
				content = scalar(content, wire)
			}
		default:
			b = scalar(varint(b, protowire.EncodeTag(number, wire)), wire)
			continue
		}
		b = append(varint(varint(b, protowire.EncodeTag(number, protowire.BytesType)), uint64(len(content))), content...)
	}
	return b
}

func TestRandomEncodingsComeBack(t *testing.T) {
	md, r := world(t), rand.New(rand.NewPCG(8, 8))
	snapshots := make([][]byte, 2000)
	for i := range snapshots {
		snapshots[i] = scramble(r, md, 0)
	}
	if report := plugintest.Run(t, testkit.Must(pbfields.New(md)), snapshots); report.Declined > 0 {
		t.Error(report)
	}
}

func TestMessageThatIsTooDeepToSpreadOut(t *testing.T) {
	set := new(descriptorpb.FileDescriptorSet)
	set.File = append(set.File, protodesc.ToFileDescriptorProto(set.ProtoReflect().Descriptor().ParentFile()))
	if _, ok := roundTrip(t, testkit.Must(pbfields.New(set.ProtoReflect().Descriptor())), testkit.Must(proto.Marshal(set))); !ok {
		t.Error("descriptor.proto was declined")
	}
	nested := structpb.NewNumberValue(1)
	for range 100 {
		nested = structpb.NewListValue(&structpb.ListValue{Values: []*structpb.Value{nested}})
	}
	if _, ok := roundTrip(t, testkit.Must(pbfields.New(nested.ProtoReflect().Descriptor())), testkit.Must(proto.Marshal(nested))); !ok {
		t.Error("a deep list was declined")
	}
}

func TestOrderCostsLittle(t *testing.T) {
	md, r := world(t), rand.New(rand.NewPCG(1, 1))
	var snapshots [][]byte
	for tick := range 60 {
		var players [][]byte
		for id := range 50 {
			players = append(players, encode(md, fmt.Sprintf(`players {id: %d position {x: %d y: %d} tags: "p%x"}`, id, id*977+tick, id*id*7919, id*104729)))
		}
		r.Shuffle(len(players), func(i, j int) { players[i], players[j] = players[j], players[i] })
		snapshots = append(snapshots, slices.Concat(players...))
	}
	// An order of 50 is 27 bytes of information.
	if report := plugintest.Run(t, testkit.Must(pbfields.New(md)), snapshots); report.Bytes > 110 {
		t.Error(report)
	}
}

func TestIdentityAndIDFields(t *testing.T) {
	const text = `syntax = "proto3"; message World { repeated Ship ships = %d; } message Ship { uint32 id = 1; uint32 hull_no = 2; }`
	md := source(t, fmt.Sprintf(text, 1))
	usual, byHull := testkit.Must(pbfields.New(md)), testkit.Must(pbfields.New(md, "HullNo"))
	renumbered := testkit.Must(pbfields.New(source(t, fmt.Sprintf(text, 2))))
	if v := usual.Describe().Version; v == byHull.Describe().Version || v == renumbered.Describe().Version || v != testkit.Must(pbfields.New(md)).Describe().Version {
		t.Error("the version does not follow the plan")
	}
	if fields, _ := roundTrip(t, byHull, encode(md, `ships {id: 1 hull_no: 7}`)); describe(byHull, fields) != "World:0 ships:7" {
		t.Error(describe(byHull, fields))
	}
}

func FuzzSplitAndJoin(f *testing.F) {
	e := testkit.Must(pbfields.New(world(f)))
	s := e.Describe().Schema
	for _, text := range oddEncodings {
		b := schema.NewBuilder(s)
		testkit.Must(0, e.Split(b, testkit.Hex(text)))
		f.Add(testkit.Hex(text))
		f.Add(testkit.Must(b.Finish(nil)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		roundTrip(t, e, data)
		if fields, err := s.Read(data); err == nil {
			if joined, _ := e.Join(nil, fields); len(joined) > 16*len(data) {
				t.Errorf("%d bytes of fields join to %d", len(data), len(joined))
			}
		}
	})
}

func ExampleNew() {
	// Generated code has a descriptor too.
	encoder, err := pbfields.New(new(structpb.ListValue).ProtoReflect().Descriptor())
	if err != nil {
		panic(err)
	}
	types := encoder.Describe().Schema.Types()
	fmt.Println(types[0].Name, types[1].Name, types[1].Fields[1].Name)
	// Output: ListValue ListValue.values number_value
}
