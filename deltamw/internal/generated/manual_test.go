package generated

import (
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/generate"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

// example returns the manual's block of code in a language.
func example(t *testing.T, language string) []byte {
	manual := testkit.Must(os.ReadFile("../../../docs/guides/generate.md"))
	block := regexp.MustCompile("(?s)```" + language + "\r?\n(.*?)```").FindSubmatch(manual)
	if block == nil {
		t.Fatalf("the manual has no %s", language)
	}
	return block[1]
}

func TestTheManualCompiles(t *testing.T) {
	s := testkit.Must(schema.Parse(example(t, "toml")))
	eachLanguage(t, s, func(w workshop, language string) {
		switch language {
		case "C#":
			w.write("Arena.cs", generate.CSharp(s, "arena"))
			w.write("manual.cs", example(w.T, "csharp"))
			w.run("mcs", slices.Concat(mcsFlags, []string{"-target:library", "Arena.cs", "manual.cs"})...)
		case "TypeScript":
			w.write("arena.ts", generate.TypeScript(s, "arena"))
			w.write("manual.ts", example(w.T, "ts"))
			w.run("tsc", slices.Concat(tscFlags, []string{"manual.ts"})...)
		default:
			w.write("arena.h", generate.C(s, "arena"))
			w.write("manual.c", example(w.T, "c"))
			w.run("gcc", slices.Concat(gccFlags, []string{"-std=c99", "-fsyntax-only", "manual.c"})...)
		}
	})
}
