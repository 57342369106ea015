package plugintest_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/trace"
	"github.com/tickdelta/tickdelta/internal/trace/tracetest"
	"github.com/tickdelta/tickdelta/plugins"
	"github.com/tickdelta/tickdelta/plugins/plugintest"
)

// scores is an encoder for one byte per player, with a choice of flaws.
type scores struct {
	flaw  string
	calls uint32
	last  []byte
}

func (*scores) Describe() plugins.Description {
	s, _ := schema.New(schema.Type{Name: "player", Fields: []schema.Field{{Name: "score", Kind: schema.Uint, Bits: 8}}})
	return plugins.Description{Name: "scores", Schema: s}
}

func (s *scores) Split(to *schema.Builder, snapshot []byte) error {
	switch s.last = snapshot; s.flaw {
	case "declines all":
		return errors.New("not today")
	case "counts":
		s.calls++
	case "trusts lengths":
		snapshot = snapshot[:4:len(snapshot)]
	}
	for i, score := range snapshot {
		if s.flaw == "loses bits" {
			score &= 3
		}
		to.Add(0, uint64(i), s.calls).Field(0).SetUint(uint64(score))
	}
	return nil
}

func (s *scores) Join(dst []byte, fields schema.Snapshot) ([]byte, error) {
	if s.flaw == "remembers" {
		return s.last, nil
	}
	for player := range fields.All() {
		if s.flaw == "trusts fields" {
			_ = make([]byte, 5)[player.ID]
		}
		dst = append(dst, byte(player.Field(0).Uint()))
	}
	return dst, nil
}

var snapshots = [][]byte{{0, 0, 0, 0}, {1, 0, 0, 0}, {1, 0, 9, 0}}

func TestCheckFindsEachFlaw(t *testing.T) {
	for flaw, words := range map[string]string{
		"declines all":   "took no snapshot: the plugin declined: not today",
		"loses bits":     "snapshot 2: the plugin is unavailable: the plugin's answer is wrong: a snapshot of 4 bytes joins to 4, which differ from byte 2 on",
		"remembers":      "snapshot 1 does not come back from its fields alone",
		"counts":         "snapshot 2 splits into other fields the second time",
		"trusts lengths": ", with a zero byte appended",
		"trusts fields":  "the fields of snapshot",
	} {
		host, err := plugins.Embed(&scores{flaw: flaw}, plugins.Options{Deadline: time.Minute})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := plugintest.Check(t.Context(), host, snapshots); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%s: got %v, want %q", flaw, err, words)
		}
		host.Close()
	}
}

func TestRunOnATrace(t *testing.T) {
	path := filepath.Join(t.TempDir(), "scores.trace")
	if err := tracetest.Save(path, []trace.Frame{{Data: snapshots[1]}, {Data: snapshots[2]}}); err != nil {
		t.Fatal(err)
	}
	if r := plugintest.Run(t, &scores{}, plugintest.Load(t, path)); r.Snapshots != 2 || r.Bytes < 4 || r.LearnedBytes == 0 {
		t.Error(r)
	}
}

func ExampleCheck() {
	host, err := plugins.Embed(&scores{}, plugins.Options{})
	if err != nil {
		panic(err)
	}
	defer host.Close()
	report, err := plugintest.Check(context.Background(), host, snapshots)
	fmt.Println(report.Snapshots, report.Declined, err)
	// Output: 3 0 <nil>
}
