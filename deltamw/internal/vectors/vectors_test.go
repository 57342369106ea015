package vectors

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/internal/testkit"
)

const stored = "../../../conformance"

var (
	update  = flag.Bool("update", false, "write the vectors that are missing")
	folder  = flag.String("dir", stored, "the folder that has v1 and v2")
	schemas = flag.Int("schemas", 2, "with -update, how many random schemas get a vector")
)

// A stored vector is what a released peer sends. If one fails, the format has changed.
func TestStoredVectorsDecode(t *testing.T) {
	if *update {
		generate(t, *folder, *schemas)
	}
	for name := range scripts(0) {
		if _, err := os.Stat(filepath.Join(*folder, name+".txt")); err != nil {
			t.Error(err)
		}
	}
	playAll(t, *folder)
}

// The stored vectors only show that old bytes decode. This keeps the generator in working order.
func TestFreshVectorsDecode(t *testing.T) {
	dir := t.TempDir()
	generate(t, dir, 1)
	playAll(t, dir)
}

func TestUpdateChangesNoVector(t *testing.T) {
	dir := t.TempDir()
	released := filepath.Join(dir, "v1", "learned.txt")
	r := newRecording(t, filepath.Dir(released))
	r.save(filepath.Base(released), []byte("as released\n"))
	generate(t, dir, 0)
	if got := string(testkit.Must(os.ReadFile(released))); got != "as released\n" {
		t.Errorf("the vector now has %d bytes", len(got))
	}
}

func playAll(t *testing.T, dir string) {
	for _, version := range []string{"v1", "v2"} {
		for _, path := range testkit.Must(Paths(filepath.Join(dir, version))) {
			t.Run(version+"/"+filepath.Base(path), func(t *testing.T) {
				v := testkit.Must(Load(path))
				if err := Judge(v, transcript(t, v)); err != nil {
					t.Error(err)
				}
			})
		}
	}
}

// transcript returns what a player prints for the Go client.
func transcript(t *testing.T, v Vector) string {
	p := newPlayer(t, filepath.Dir(v.Path))
	for _, setting := range v.Settings {
		p.do(setting)
	}
	var lines []string
	for _, step := range v.Steps {
		lines = append(lines, strings.Join(slices.Concat([]string{step.Command}, p.do(step.Command), p.out), "\n\t"))
	}
	return strings.Join(lines, "\n")
}

func scripts(randomSchemas int) map[string]func(*recording) {
	all := map[string]func(*recording){
		"v1/restart": restart, "v1/floats": floats, "v1/every-kind": everyKind,
		"v1/disorder": disorder, "v1/refused": refused, "v1/refused-payloads": refusedPayloads,
		"v1/misbehaving": misbehaving, "v1/other-schema": otherSchema, "v1/other-version": otherVersion,

		"v2/restart": restart, "v2/chained": chained, "v2/parity": parity,
		"v2/riders": riders, "v2/snapshots": snapshotForms, "v2/order": order, "v2/shards": shards, "v2/shards-parity": parityShards,
		"v2/blocks": blockSequence, "v2/blocks-entries": blockEntries, "v2/blocks-streaming": streamingBlocks,
		"v2/inputs": inputRuns, "v2/close-stream": closeStream, "v2/keep-alive": keepAlive, "v2/refused": refusedInVersion2,
		"v2/client-send": clientSends, "v2/client-inputs": clientInputs, "v2/client-snapshots": clientSnapshots,
	}
	for _, name := range []string{"learned", "fields", "mask", "vcdiff"} {
		all["v1/"+name] = func(r *recording) { match(r, name) }
	}
	for _, name := range []string{"learned", "learned-entries", "fields", "fields2", "mask", "protobuf", "vcdiff", "raw"} {
		all["v2/"+name] = func(r *recording) { matchInVersion2(r, name) }
	}
	for _, name := range []string{"fields", "mask"} {
		all["v1/evolution-"+name] = func(r *recording) { evolution(r, name) }
	}
	all["v2/evolution-fields"] = all["v1/evolution-fields"]
	for seed := range randomSchemas {
		all[fmt.Sprint("v1/random-", seed+1)] = func(r *recording) { randomSchema(r, uint64(seed+1)) }
	}
	return all
}

// generate writes the vectors that are missing.
func generate(t *testing.T, dir string, randomSchemas int) {
	for name, script := range scripts(randomSchemas) {
		path := filepath.Join(dir, name+".txt")
		if _, err := os.Stat(path); err == nil {
			continue
		}
		t.Run("write/"+name, func(t *testing.T) {
			r := newRecording(t, filepath.Dir(path))
			if strings.HasPrefix(name, "v2/") {
				r.command("version 2")
			}
			script(r)
			if !t.Failed() {
				r.save(filepath.Base(path), []byte(strings.Join(r.lines, "\n")+"\n"))
			}
		})
	}
}
