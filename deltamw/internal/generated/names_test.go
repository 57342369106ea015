package generated

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/internal/schematest"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/generate"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

const awkwardNames = `class Class class_ class_2 Class_2 _ __ __proto__ constructor toString 3d 3D n3d a.b a_b aB AB a-b a[0].x $ * */ /* ??/ \ " ' %s %d {0} <b> &
	décor Décor ß ς σ ÿ İ ı ſ 名前 имя 이름 ニュー 🎲 ½ é ﬁ µ ª Prefix_ PREFIX_ T t errno linux unix stdin NULL EOF uint8_t size_t and new delete template
	object Object operator namespace System global Game game GameSchema GameSnapshot Tickdelta Finalize Equals value var async yield await
	undefined NaN Infinity Promise Record Partial Iterable Symbol Function prototype length name hash Holder HolderBag holder_bag_list`

// names returns awkward names, and every word of the generated code itself.
func names() []string {
	all := append(strings.Fields(awkwardNames), strings.Repeat("é", 127), strings.Repeat("¿", 127), strings.Repeat("x", 255))
	s := testkit.Must(schema.FromStructs(Player{}))
	comments := regexp.MustCompile(`(?s)/\*.*?\*/|//[^\n]*|"[^"\n]*"`)
	for _, language := range []generate.Language{generate.CSharp, generate.TypeScript, generate.C} {
		code := comments.ReplaceAllString(string(language(s, "game")), "")
		for _, word := range regexp.MustCompile(`\b[A-Za-z]\w*`).FindAllString(code, -1) {
			all = append(all, strings.TrimPrefix(word, "game_"))
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func TestAnyLegalNameGivesLegalCode(t *testing.T) {
	flag := schema.Field{Name: "flag", Kind: schema.Bool}
	// The holder's last fields use each helper where all the names are in scope.
	holder := schema.Type{Name: "the-holder"}
	var types []schema.Type
	for _, name := range names() {
		types = append(types, schema.Type{Name: name, Fields: []schema.Field{{Name: name, Kind: schema.Float32, Optional: true}}})
		holder.Fields = append(holder.Fields, schema.Field{Name: name, Kind: schema.Float32})
	}
	for i, f := range testkit.Must(schema.FromStructs(Player{})).Types()[0].Fields {
		f.Name = fmt.Sprint("every-kind-", i)
		holder.Fields = append(holder.Fields, f)
	}
	deep := flag
	for range 8 {
		deep = schema.Field{Name: strings.Repeat("¿", 127), Kind: schema.Struct, List: true, Fields: []schema.Field{deep}}
	}
	bag := schema.Field{Name: "bag", Kind: schema.Struct, List: true, Fields: []schema.Field{flag}}
	types = append(types, holder, schema.Type{Name: "holder", Fields: []schema.Field{bag, deep}}, schema.Type{Name: "no-fields"})

	eachLanguage(t, schematest.Schema(t, types...), func(w workshop, language string) {
		switch language {
		case "C#":
			w.run("mcs", slices.Concat(mcsFlags, []string{"-target:library", "Game.cs"})...)
		case "TypeScript":
			w.run("tsc", slices.Concat(tscFlags, []string{"game.mts"})...)
		default:
			// The GNU dialects define the most macros.
			w.write("both.c", []byte("#include <errno.h>\n#include <stdio.h>\n#include \"game.h\"\n#include \"other.h\"\n"))
			w.write("other.h", generate.C(schematest.Schema(w, schema.Type{Name: "empty"}), "3 other/schemas"))
			w.run("gcc", slices.Concat(gccFlags, []string{"-std=gnu99", "-fsyntax-only", "both.c"})...)
			w.run("g++", slices.Concat(gccFlags, []string{"-std=gnu++20", "-fsyntax-only", "-x", "c++", "both.c"})...)
		}
	})
}
