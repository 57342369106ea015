package schema_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/tickdelta/tickdelta/deltamw/internal/schematest"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

func wantError(t *testing.T, err, kind error, words ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got %v, want %v with %q", err, kind, words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q does not say %q", err, word)
		}
	}
}

// withField defines a type "thing" with one field, "value".
func withField(f schema.Field) (*schema.Schema, error) {
	f.Name = "value"
	return schema.New(schema.Type{Name: "thing", Fields: []schema.Field{f}})
}

// withTag is withField for a struct.
func withTag(value any, tag string) (*schema.Schema, error) {
	return schema.FromStructs(reflect.New(reflect.StructOf([]reflect.StructField{
		{Name: "_", PkgPath: "schema_test", Type: reflect.TypeFor[struct{}](), Tag: `delta:"thing"`},
		{Name: "Value", Type: reflect.TypeOf(value), Tag: reflect.StructTag(tag)},
	})).Interface())
}

func TestBadFieldsAreNamed(t *testing.T) {
	for want, f := range map[string]schema.Field{
		`kind "flaot"`:  {Kind: "flaot"},
		"bits is 65":    {Kind: schema.Int, Bits: 65},
		"bits is 3":     {Kind: schema.Quaternion, Bits: 3},
		"takes no bits": {Kind: schema.Float32, Bits: 16},
		"step 0":        {Kind: schema.Quantized, Max: 1},
		"min NaN":       {Kind: schema.Quantized, Min: math.NaN(), Max: 1, Step: 1},
		"too fine":      {Kind: schema.Quantized, Max: math.Inf(1), Step: 1},
		"for quantized": {Kind: schema.Int, Max: 100},
		"turn is -1":    {Kind: schema.Angle, Turn: -1},
		"for angles":    {Kind: schema.Bool, Turn: 360},
		"len is -1":     {Kind: schema.Bool, Len: -1},
		"past 4096":     {Kind: schema.Quaternion, Len: 2000},
		"visible":       {Kind: schema.Bool, Visible: []string{"red team"}},
		`key "float32"`: {Kind: schema.Bool, Key: schema.Float32},
		"key_bits is":   {Kind: schema.Bool, KeyBits: 8},
		"both a map":    {Kind: schema.Bool, Key: schema.Int, List: true},
		"hold nothing":  {Kind: schema.Struct, List: true},
		"takes no len":  {Kind: schema.Struct, Len: 2},
		"for structs":   {Kind: schema.Bool, Fields: []schema.Field{{Name: "x", Kind: schema.Bool}}},
		"unit is for":   {Kind: schema.Int, Unit: "ms"},
	} {
		_, err := withField(f)
		wantError(t, err, schema.ErrDefinition, "thing, field value", want)
	}
}

func TestBadTypesAreNamed(t *testing.T) {
	flag := schema.Field{Name: "f", Kind: schema.Bool}
	var wide []schema.Type
	crowded := schema.Field{Name: "f", Kind: schema.Bool}
	for i := range 64 {
		wide = append(wide, schema.Type{Name: fmt.Sprint("t", i), Fields: []schema.Field{{Name: "f", Kind: schema.Bool, Len: 4096}}})
		crowded.Visible = append(crowded.Visible, fmt.Sprint("g", i))
	}
	for want, types := range map[string][]schema.Type{
		"0 types":                nil,
		"type 2: it has no name": {{Name: "a"}, {}},
		"two types are named a":  {{Name: "a"}, {Name: "a"}},
		"a, field f: the name":   {{Name: "a", Fields: []schema.Field{flag, flag}}},
		"a, field 2":             {{Name: "a", Fields: []schema.Field{flag, {Kind: schema.Bool}}}},
		"t4 takes it past":       wide,
		"group g63":              {{Name: "a", Fields: []schema.Field{crowded}}},
	} {
		_, err := schema.New(types...)
		wantError(t, err, schema.ErrDefinition, want)
	}
}

func TestBadTagsAndGoTypesAreNamed(t *testing.T) {
	type node struct{ Children []node }
	type secret struct {
		X int `delta:",visible=owner"`
	}
	for _, c := range []struct {
		value     any
		tag, want string
	}{
		{map[float32]int{}, "", "map[float32]int is not supported; give the map an integer or string key"},
		{new(any), "", "interface {} is not supported; use a concrete type"},
		{[]error{}, "", "error is not supported; use a concrete type"},
		{map[string]func(){}, "", "func() is not supported; send an id"},
		{1i, "", "use an array of two floats"},
		{big.Int{}, "", "big.Int is not supported; it has no field to send"},
		{node{}, "", "contains itself; make those entities"},
		{"", `delta:",clamp"`, "clamp is for quantized fields"},
		{time.Second, `delta:",unit=min"`, `unit "min" is not one of`},
		{0.0, `delta:",interpolate=cubic"`, `"cubic" is not one of`},
		{"", `delta:",interpolate=linear"`, "interpolate linear is not for string"},
		{[]float32{}, `delta:",interpolate=linear"`, "is not for []float32"},
		{map[string]float32{}, `delta:",interpolate=linear"`, "is not for map[string]float32"},
		{0, `delta:",bit=3"`, `"bit=3" is not one of`},
		{0, `delta:",bits=many"`, "needs a valid number"},
		{0, `delta:",bits=0"`, "needs a valid number"},
		{0, `delta:"bits=3"`, "must begin with a name or a comma"},
		{0, `delta:,visible=owner`, "is not of the form"},
		{0, `delta:",visible="`, "visible"},
		{0, `delta:",angle"`, "cannot have the Go type int"},
		{0.0, `delta:",min=0,max=1"`, "step 0"},
		{[3]float32{}, `delta:",quaternion"`, "cannot have the Go type"},
		{secret{}, `delta:",visible=team"`, "given twice"},
	} {
		_, err := withTag(c.value, c.tag)
		wantError(t, err, schema.ErrDefinition, "thing, field Value", c.want)
	}
	_, err := schema.FromStructs(nil)
	wantError(t, err, schema.ErrDefinition, "not a struct")
}

func TestHashIsStableAndSeesEveryChange(t *testing.T) {
	if got := testkit.Must(schema.Load("testdata/arena.toml")).Hash(); got != 0x3276a862ff9085ef {
		t.Errorf("the hash is %#x", got)
	}
	seen := map[uint64]schema.Field{}
	for _, f := range []schema.Field{
		{Kind: schema.Int}, {Kind: schema.Uint}, {Kind: schema.Int, Bits: 31}, {Kind: schema.Int, Len: 2},
		{Kind: schema.Int, List: true}, {Kind: schema.Int, Optional: true}, {Kind: schema.Int, Visible: []string{"a"}},
		{Kind: schema.Angle}, {Kind: schema.Angle, Turn: 360}, {Kind: schema.Quantized, Max: 9, Step: 1},
		{Kind: schema.Quantized, Max: 8, Step: 1}, {Kind: schema.Quantized, Min: 1, Max: 9, Step: 1}, {Kind: schema.Quantized, Max: 9, Step: 3},
	} {
		hash := testkit.Must(withField(f)).Hash()
		if other, ok := seen[hash]; ok {
			t.Errorf("%+v and %+v have one hash", f, other)
		}
		seen[hash] = f
	}
	for _, same := range []schema.Field{{Kind: schema.Int, Bits: 32}, {Kind: schema.Int, Visible: []string{"b"}}} {
		if _, ok := seen[testkit.Must(withField(same)).Hash()]; !ok {
			t.Errorf("%+v has a hash of its own", same)
		}
	}
}

func TestFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	plain := testkit.Must(os.ReadFile("testdata/arena.toml"))
	want := testkit.Must(schema.Parse(plain)).Types()
	crlf := bytes.ReplaceAll(plain, []byte("\n"), []byte("\r\n"))
	for name, text := range map[string][]byte{
		"CRLF":            crlf,
		"CR":              bytes.ReplaceAll(plain, []byte("\n"), []byte("\r")),
		"stray spaces":    bytes.ReplaceAll(plain, []byte("\n"), []byte(" \t\n  ")),
		"byte-order mark": slices.Concat([]byte("\ufeff"), crlf),
		"UTF-16":          testkit.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(crlf)),
		"no last newline": bytes.TrimSpace(plain),
	} {
		if s, err := schema.Parse(text); err != nil || !reflect.DeepEqual(s.Types(), want) || s.Hash() != testkit.Must(schema.Parse(plain)).Hash() {
			t.Errorf("%s: another schema, or %v", name, err)
		}
	}
}

func TestBadFilesGiveAPosition(t *testing.T) {
	const head = "[[type]]\r\nname = 'door'\r\nfields = [\r\n"
	for text, want := range map[string]string{
		head + "  { name = 'open', knid = 'bool' },\r\n]":              `line 4, column 20: unknown key "knid"`,
		head + "  { name = 'open', bits = 'eight' },\r\n]":             "line 4, column 27",
		head + "  { name = 'open' kind = 'bool' },\r\n]":               "line 4, column 19",
		head + "  { name = 'open', kind = 'boolean' },\r\n]":           `door, field open: kind "boolean"`,
		"[[types]]\nname = 'door'":                                     `line 1, column 3: unknown key "types"`,
		"[[type]]\nname = 'door'\n[[type.field]]\nname = 'open'":       "line 3",
		head + "  { name = 'open', kind = 'bool', visible = [] }]":     "line 4, column 35: visible names nobody",
		head + "\u00a0 { name = 'open', kind = 'bool' }]":              "line 4, column 1: this is a no-break space (U+00A0)",
		head + "  { name =\xa0'open', kind = 'bool' }]":                "line 4, column 11: this is a no-break space",
		head + "  { name = 'open', kind = 'bool\u202f' }]":             "line 4, column 32: this is a no-break space (U+202F)",
		head + "  { name = 'open',\u200b kind = 'bool' }]":             "line 4, column 19: this is an invisible character (U+200B)",
		head + "  { name = “open”, kind = 'bool' }]":                   "line 4, column 12: this is a curly quotation mark",
		head + "# a\u00a0door\n  { name = 'open', kind = 'boolean' }]": `kind "boolean"`,
		"": "0 types",
	} {
		path := filepath.Join(t.TempDir(), "game.toml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := schema.Load(path)
		wantError(t, err, schema.ErrDefinition, "game.toml", want)
	}
	_, err := schema.Parse(make([]byte, 5<<20))
	wantError(t, err, schema.ErrDefinition, "more than")
}

// A plugin supplies its schema as text. Collecting these errors took minutes.
func TestFileFullOfUnknownKeysFailsAtTheFirst(t *testing.T) {
	_, err := schema.Parse([]byte("[[type]]\nfields = [\n" + strings.Repeat("{ type = 1 },\n", 125_000) + "]"))
	wantError(t, err, schema.ErrDefinition, `line 3, column 3: unknown key "type"`)
}

// Decoding these took 200 bytes of memory for each byte of the file.
func TestFileOfTooManyTablesIsNotDecoded(t *testing.T) {
	_, err := schema.Parse([]byte("[[type]]\nfields = [" + strings.Repeat("{},", 20_000) + "]"))
	wantError(t, err, schema.ErrDefinition, "types and fields")
}

func wantSameAfterMarshal(t *testing.T, s *schema.Schema) {
	t.Helper()
	again, err := schema.Parse(s.Marshal())
	if err != nil || again.Hash() != s.Hash() || !reflect.DeepEqual(again.Types(), s.Types()) {
		t.Fatalf("another schema, or %v, from:\n%s", err, s.Marshal())
	}
}

func TestRandomSchemasSurviveAFile(t *testing.T) {
	for seed := range uint64(100) {
		wantSameAfterMarshal(t, schematest.Schema(t, schematest.AnyTypes(rand.New(rand.NewPCG(seed, 0)), seed)...))
	}
}

func FuzzParse(f *testing.F) {
	f.Add(testkit.Must(os.ReadFile("testdata/arena.toml")))
	f.Add(testkit.Must(schema.FromStructs(hero{})).Marshal())
	f.Add([]byte("\xff\xfet\x00"))
	f.Add([]byte("[[type]]\nname='a'\n[[type.fields]]\nname='b'\nkind='quantized'\nmax=1e21\nstep=1e20"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if s, err := schema.Parse(text); err != nil {
			wantError(t, err, schema.ErrDefinition)
		} else {
			wantSameAfterMarshal(t, s)
		}
	})
}

func FuzzTag(f *testing.F) {
	values := []any{0, float32(0), [4]float64{}, []*int{}, new([]string), struct{ X, Y float32 }{}, time.Second, map[string][]stack{}}
	for i, tag := range []string{"hp,bits=10", ",min=-1,max=1,step=0.5", ",quaternion,bits=9", "-", ",visible=a|b", ",angle,turn=360", ",unit=ms,clamp", ",interpolate=none"} {
		f.Add(uint8(i), tag)
	}
	f.Fuzz(func(t *testing.T, which uint8, tag string) {
		if s, err := withTag(values[int(which)%len(values)], "delta:"+strconv.Quote(tag)); err != nil {
			wantError(t, err, schema.ErrDefinition)
		} else {
			wantSameAfterMarshal(t, s)
		}
	})
}
