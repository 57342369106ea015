package typescript

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/generate"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

func conformance(pattern string) []string {
	return testkit.Must(filepath.Glob(filepath.Join(root, "conformance", pattern)))
}

// generateSchemas returns a folder with what test/player.ts needs of each schema file.
func generateSchemas(t *testing.T) string {
	folder := t.TempDir()
	args := []string{inPackage("node_modules/typescript/bin/tsc"), "--noCheck", "--target", "es2022", "--module", "nodenext"}
	for _, path := range conformance("*/*.toml") {
		s := testkit.Must(schema.Load(path))
		kinds := make([][]map[string]any, len(s.Types()))
		for i, entity := range s.Types() {
			for _, field := range entity.Fields {
				kinds[i] = append(kinds[i], map[string]any{"kind": field.Kind, "optional": field.Optional})
			}
		}
		stem := filepath.Join(folder, filepath.Base(filepath.Dir(path))+"-"+strings.TrimSuffix(filepath.Base(path), ".toml"))
		// The vectors have strings that are not UTF-8. As bytes they have the same layout, and are read unchanged.
		asBytes := testkit.Must(schema.Parse(bytes.ReplaceAll(s.Marshal(), []byte(`kind = "string"`), []byte(`kind = "bytes"`))))
		facts := testkit.Must(json.Marshal(map[string]any{"kinds": kinds, "canonical": s.CanonicalBytes()}))
		testkit.NoError(t, os.WriteFile(stem+".mts", generate.TypeScript(asBytes, ""), 0o600), os.WriteFile(stem+".json", facts, 0o600))
		args = append(args, stem+".mts")
	}
	run(t, folder, "node", args...)
	return folder
}

func TestVectors(t *testing.T) {
	t.Parallel()
	build(t)
	schemas := generateSchemas(t)
	for _, version := range []string{"v1", "v2"} {
		t.Run(version, func(t *testing.T) {
			got := run(t, root, "go", "run", "./deltamw/internal/vectors/judge", "conformance/"+version, "node", scriptPath("player"), schemas)
			want := fmt.Sprintf("%d passed, 0 skipped, 0 failed\n", len(conformance(version+"/*.txt")))
			if got != want {
				t.Errorf("the judge says %q, want %q", got, want)
			}
		})
	}
	t.Run("with damaged copies", func(t *testing.T) { playDamaged(t, schemas) })
}

// messagesIn lists each packet's messages in no order, since a copy with one message damaged may bring the next one early.
func messagesIn(transcript string) (messages []string) {
	for step, text := range strings.Split(transcript, "\npacket ") {
		for _, line := range strings.Split(text, "\n") {
			if strings.HasPrefix(line, "\tmessage ") {
				messages = append(messages, fmt.Sprint(step, line))
			}
		}
	}
	slices.Sort(messages)
	return messages
}

func playDamaged(t *testing.T, schemas string) {
	var refused int
	for _, path := range conformance("*/*.txt") {
		vector := string(testkit.Must(os.ReadFile(path)))
		if strings.Contains(vector, "\terror misbehaving") {
			continue // The limit on errors that it tests is lifted here.
		}
		out := script(t, "player", schemas, "damage", path)
		got, want := messagesIn(out), messagesIn(vector)
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %d messages that differ from its %d", path, len(got), len(want))
		}
		var count int
		testkit.Must(fmt.Sscanf(out[strings.LastIndex(out, "refused"):], "refused %d", &count))
		refused += count
	}
	if refused < 1000 {
		t.Errorf("only %d damaged copies were refused", refused)
	}
}
