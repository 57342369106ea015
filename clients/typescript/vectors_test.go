package typescript

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/generate"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

func conformance(pattern string) []string {
	return testkit.Must(filepath.Glob(filepath.Join(root, "conformance", pattern)))
}

func schemaFolder() string { return filepath.Join(scratch, "schemas") }

// generateSchemas writes what test/schemas.ts loads, for the arena and for each schema file of the vectors.
func generateSchemas() error {
	errs := []error{os.Mkdir(schemaFolder(), 0o700), writeSchema("arena", arenaSchema, arenaSchema)}
	for _, path := range conformance("*/*.toml") {
		s := testkit.Must(schema.Load(path))
		// The vectors have strings that are not UTF-8. As bytes they have the same layout, and are read unchanged.
		asBytes := testkit.Must(schema.Parse(bytes.ReplaceAll(s.Marshal(), []byte(`kind = "string"`), []byte(`kind = "bytes"`))))
		errs = append(errs, writeSchema(filepath.Base(filepath.Dir(path))+"-"+strings.TrimSuffix(filepath.Base(path), ".toml"), s, asBytes))
	}
	args := []string{inPackage(tsc), "--noCheck", "--lib", "es5", "--target", "es2022", "--module", "nodenext"}
	_, err := execute(schemaFolder(), "node", append(args, testkit.Must(filepath.Glob(filepath.Join(schemaFolder(), "*.mts")))...)...)
	return errors.Join(append(errs, err)...)
}

func writeSchema(name string, s, readAs *schema.Schema) error {
	kinds := make([][]map[string]any, len(s.Types()))
	for i, entity := range s.Types() {
		kinds[i] = []map[string]any{}
		for _, field := range entity.Fields {
			kinds[i] = append(kinds[i], map[string]any{"kind": field.Kind, "optional": field.Optional})
		}
	}
	facts := testkit.Must(json.Marshal(map[string]any{"kinds": kinds, "canonical": s.CanonicalBytes()}))
	stem := filepath.Join(schemaFolder(), name)
	return errors.Join(os.WriteFile(stem+".mts", generate.TypeScript(readAs, ""), 0o600), os.WriteFile(stem+".json", facts, 0o600))
}

func TestVectors(t *testing.T) {
	t.Parallel()
	build(t)
	judge := filepath.Join(t.TempDir(), "judge")
	run(t, root, "go", "build", "-buildvcs=false", "-o", judge, "./deltamw/internal/vectors/judge")
	for _, version := range []string{"v1", "v2"} {
		t.Run(version, func(t *testing.T) {
			// Starting Node takes longer than playing a vector. So one process plays them all, and the judge's player only prints.
			transcripts := t.TempDir()
			vectors := conformance(version + "/*.txt")
			script(t, "transcripts", append([]string{transcripts}, vectors...)...)
			got := run(t, root, judge, "conformance/"+version, "sh", "-c", `cat "$0/${1##*/}"`, transcripts)
			if want := fmt.Sprintf("%d passed, 0 skipped, 0 failed\n", len(vectors)); got != want {
				t.Errorf("the judge says %q, want %q", got, want)
			}
		})
	}
}

// WebAssembly has a form of the codecs' mixer that no build of the C client's tests takes.
func TestCodecVectors(t *testing.T) {
	t.Parallel()
	build(t)
	run(t, inPackage("."), "node", "build.js", "chains")
	for folder, codecName := range map[string]string{"learned": "learned", "learned/internal/stream": "learned", "protobuf": "protobuf"} {
		file := filepath.Join("deltamw", "codec", folder, "testdata", "vectors.json")
		played := strings.TrimSpace(script(t, "chains", codecName, filepath.Join(root, file)))
		testkit.WantEqual(t, "the payloads of "+folder, played, fmt.Sprint(strings.Count(read(file), `"payload"`)))
	}
}

func TestVectorsWithDamagedCopies(t *testing.T) {
	t.Parallel()
	build(t)
	script(t, "damaged", conformance("*/*.txt")...)
}
