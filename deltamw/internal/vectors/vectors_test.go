package vectors

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const stored = "../../../conformance/v1"

var (
	update  = flag.Bool("update", false, "write the vectors anew")
	folder  = flag.String("dir", stored, "the folder of the vectors")
	schemas = flag.Int("schemas", 2, "with -update, how many random schemas get a vector")
)

// A stored vector is what a released peer sends. If one fails, the format has changed.
func TestStoredVectorsDecode(t *testing.T) {
	if *update {
		generate(t, *folder, *schemas)
	}
	paths := must(filepath.Glob(filepath.Join(*folder, "*.txt")))
	for name := range scripts(0) {
		if !slices.Contains(paths, filepath.Join(*folder, name+".txt")) {
			t.Errorf("%s.txt is missing", name)
		}
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { play(t, path) })
	}
}

// The stored vectors only show that old bytes decode. This keeps the generator in working order.
func TestFreshVectorsDecode(t *testing.T) {
	dir := t.TempDir()
	generate(t, dir, 1)
	for _, path := range must(filepath.Glob(filepath.Join(dir, "*.txt"))) {
		play(t, path)
	}
}

func play(t *testing.T, path string) {
	p := newPlayer(t, filepath.Dir(path))
	var got []string
	for i, line := range strings.Split(string(must(os.ReadFile(path))), "\n") {
		want, isResult := strings.CutPrefix(strings.TrimSuffix(line, "\r"), "\t")
		switch {
		case isResult && (len(got) == 0 || got[0] != want):
			t.Fatalf("%s:%d: got %q, want %q", path, i+1, got, want)
		case isResult:
			got = got[1:]
		case len(got) > 0:
			t.Fatalf("%s:%d: got %q too", path, i, got)
		case want != "" && want[0] != '#':
			got = p.do(want)
		}
	}
}

func scripts(randomSchemas int) map[string]func(*recording) {
	all := map[string]func(*recording){
		"restart": restart, "floats": floats, "every-kind": everyKind,
		"disorder": disorder, "refused": refused, "refused-payloads": refusedPayloads,
		"misbehaving": misbehaving, "other-schema": otherSchema, "other-version": otherVersion,
	}
	for _, name := range []string{"learned", "fields", "mask", "vcdiff"} {
		all[name] = func(r *recording) { match(r, name) }
	}
	for _, name := range []string{"fields", "mask"} {
		all["evolution-"+name] = func(r *recording) { evolution(r, name) }
	}
	for seed := range randomSchemas {
		all[fmt.Sprint("random-", seed+1)] = func(r *recording) { randomSchema(r, uint64(seed+1)) }
	}
	return all
}

func generate(t *testing.T, dir string, randomSchemas int) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	for name, script := range scripts(randomSchemas) {
		t.Run("write/"+name, func(t *testing.T) {
			r := newRecording(t, dir)
			script(r)
			r.save(name+".txt", []byte(strings.Join(r.lines, "\n")+"\n"))
		})
	}
}
