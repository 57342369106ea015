package csharp

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec/fields"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/bench"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

func TestGoldenVectors(t *testing.T) {
	filesUnder(vectorsDir, ".txt")
	t.Log(run(t, "vectors", vectorsDir))
}

// The judge also checks what the client sends.
func TestGoldenVectorsOfVersion2(t *testing.T) {
	testenv.NothingToRace(t)
	t.Parallel()
	filesUnder(vectorsOf2, ".txt")
	judge := exec.Command("go", append([]string{"run", "../../deltamw/internal/vectors/judge", vectorsOf2}, present.command(t, "play").Args...)...)
	if out, err := judge.CombinedOutput(); err != nil || !strings.Contains(string(out), " 0 skipped") {
		t.Errorf("%v\n%s", err, out)
	}
}

// These chains reach every symbol and event of the format.
func TestVectorsOfLearned(t *testing.T) {
	var chains []struct {
		Name  string
		Steps []struct{ Payload, State string }
	}
	testkit.Must(0, json.Unmarshal(testkit.Must(os.ReadFile("../../deltamw/codec/learned/testdata/vectors.json")), &chains))
	if len(chains) == 0 {
		t.Fatal("no chains")
	}
	for _, chain := range chains {
		s := subject{bench.Subject{Codec: learned.New()}, "-"}
		var payloads [][]byte
		for _, step := range chain.Steps {
			payloads = append(payloads, testkit.Must(hex.DecodeString(step.Payload)))
			s.States = append(s.States, testkit.Must(hex.DecodeString(step.State)))
		}
		t.Run(chain.Name, func(t *testing.T) { s.decodeInCSharp(t, payloads) })
	}
}

func TestCutOrCorruptMessagesChangeNothing(t *testing.T) {
	testenv.NothingToRace(t)
	t.Log(run(t, "damage", vectorsDir))
	t.Log(run(t, "damage", vectorsOf2))
}

func TestNoiseGivesOnlyTypedErrors(t *testing.T) {
	testenv.NothingToRace(t)
	run(t, "fuzz", vectorsDir, "2000")
}

func TestNoiseGivesOnlyTypedErrorsForListsAndMaps(t *testing.T) {
	testenv.NothingToRace(t)
	s := testkit.Must(schema.Load("../../deltamw/schema/testdata/nested.toml"))
	run(t, "nested", save(t, "nested.bin", s.CanonicalBytes()), "2000")
}

func TestEndpointFramingAndSchemas(t *testing.T) {
	t.Log(run(t, "units"))
}

func TestInputsDrawingAndLinks(t *testing.T) {
	testenv.NothingToRace(t)
	t.Parallel()
	t.Log(run(t, "features"))
}

func TestBothLanguagesReadASchemaFileAlike(t *testing.T) {
	readAlike(t, "../../deltamw/schema/testdata/arena.toml")
}

func readAlike(t *testing.T, path string) {
	t.Helper()
	if got, want := run(t, "schema", path), fmt.Sprintf("%x", fields.New(testkit.Must(schema.Load(path))).Schema()); got != want {
		t.Errorf("C# describes the schema as %s, and Go as %s", got, want)
	}
}

// A field's hash covers every bit of its numbers, and Mono's own parser gets the last one of some wrong.
func TestBothLanguagesReadANumberAlike(t *testing.T) {
	numbers := []string{
		"0.000649", "0.02133", "4.91e-06", "0.003083015361717167", "1_000.000_1", "+1E+2",
		"9007199254740993.0", "9007199254740995.0", "9007199254740993.0000001", "0.99999999999999999",
	}
	rng := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		numbers = append(numbers, fmt.Sprintf("%de%d", 1+rng.Int64N(1<<rng.IntN(63)), rng.IntN(40)-29))
	}
	file := []byte("[[type]]\nname = 'numbers'\nfields = [\n{ name = 'q', kind = 'quantized', min = -0.02133, max = 0, step = 0.000649 },\n" +
		"{ name = 'r', kind = 'quantized', min = -5e-324, max = 1, step = 0.5 },\n")
	for i, number := range numbers {
		file = fmt.Appendf(file, "{ name = 'f%d', kind = 'angle', turn = %s },\n", i, number)
	}
	readAlike(t, save(t, "numbers.toml", append(file, ']')))
}

// Unity ignores whatever lacks a .meta file in a package that it has fetched.
func TestUnityPackageIsComplete(t *testing.T) {
	guid, owners := regexp.MustCompile(`(?m)^guid: ([0-9a-f]{32})\r?$`), map[string]string{}
	testkit.Must(0, filepath.WalkDir(packageDir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || path == packageDir {
			return err
		}
		if filepath.Base(path) == samplesDir {
			return fs.SkipDir
		}
		if asset, isMeta := strings.CutSuffix(path, ".meta"); isMeta {
			_, err := os.Stat(asset)
			return err
		}
		meta, _ := os.ReadFile(path + ".meta")
		if found := guid.FindSubmatch(meta); found == nil || owners[string(found[1])] != "" {
			t.Errorf("%s.meta is missing, or has no guid of its own", path)
		} else {
			owners[string(found[1])] = path
		}
		return nil
	}))
	for _, name := range []string{"package.json", "Tickdelta.asmdef"} {
		var manifest struct{ Name string }
		if err := json.Unmarshal(testkit.Must(os.ReadFile(filepath.Join(packageDir, name))), &manifest); err != nil || manifest.Name == "" {
			t.Errorf("%s has no name: %v", name, err)
		}
	}
}
