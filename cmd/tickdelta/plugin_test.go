package main

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/cmd/internal/cli"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/plugins"
)

var doorArgs = []string{"--door", "-x", "a,b"}

// Started by a host, the test binary is a plugin for sampleTrace.
func init() {
	if os.Getenv("TICKDELTA_PLUGIN") != "" && slices.Equal(os.Args[1:], doorArgs) {
		plugins.Serve(doorEncoder{})
	}
}

type doorEncoder struct{}

func (doorEncoder) Describe() plugins.Description {
	s, _ := schema.New(schema.Type{Name: "door", Fields: []schema.Field{{Name: "angle", Kind: schema.Uint, Bits: 8}}})
	return plugins.Description{Name: "door", Schema: s}
}

func (doorEncoder) Split(to *schema.Builder, snapshot []byte) error {
	if snapshot[6] == 5 {
		return errors.New("the door is stuck")
	}
	to.Add(0, 0, 0).Field(0).SetUint(uint64(snapshot[6]))
	return nil
}

func (doorEncoder) Join(dst []byte, fields schema.Snapshot) ([]byte, error) {
	door, _ := fields.Find(0, 0)
	return append(dst, 1, 0, 7, 0, 1, 0, byte(door.Field(0).Uint()), 0, 0, 0), nil
}

func withDoorPlugin(t *testing.T, args ...string) []string {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return append(args, "--json", "--plugin", self, "--plugin-arg="+doorArgs[0], "--plugin-arg", doorArgs[1], "--plugin-arg", doorArgs[2])
}

func TestBenchWithAPlugin(t *testing.T) {
	out, log := invoke(t, cli.ExitOK, withDoorPlugin(t, "bench", sampleTrace(t, false))...)
	var served []any
	for _, result := range objects(t, out, "codec payload_bytes") {
		if frames, ok := result["plugin_frames"]; ok {
			served = append(served, result["codec"])
			// Each payload has the checksum, but for that of the declined frame.
			if frames != 19.0 || result["mismatches"] != 0.0 || result["raw_bytes"] != 10.0 || result["payload_bytes"].(float64) < 4 {
				t.Error(result)
			}
		}
	}
	if !slices.Equal(served, []any{"fields", "mask"}) || !strings.Contains(log, "frame 5: the plugin declined: the door is stuck") {
		t.Errorf("the plugin served %v, with the notes %q", served, log)
	}
}

func TestReplayWithAPlugin(t *testing.T) {
	out, _ := invoke(t, cli.ExitOK, withDoorPlugin(t, "replay", sampleTrace(t, false), "--tick", "50ms")...)
	r := objects(t, out, "plugin_frames")[0]
	if r["codec"] != "fields" || r["converged"] != true || r["plugin_frames"] == 0.0 || r["installed"].(float64) < r["plugin_frames"].(float64) {
		t.Error(r)
	}
}

func TestPluginFlagsAreChecked(t *testing.T) {
	path := sampleTrace(t, false)
	for _, command := range []string{"bench", "replay"} {
		if out, log := invoke(t, cli.ExitFailed, command, path, "--plugin", "./absent"); out != "" || strings.Count(log, "plugin ./absent") != 1 {
			t.Errorf("%s with a missing plugin printed %q and %q", command, out, log)
		}
		invoke(t, cli.ExitUsage, command, path, "--plugin-arg", "x")
		invoke(t, cli.ExitUsage, command, path, "--plugin", "p", "--plugin-arg")
	}
	if _, log := invoke(t, cli.ExitOK, withDoorPlugin(t, "bench", path, "--codec", "zstd")...); !strings.Contains(log, "not used") {
		t.Errorf("a plugin that no codec takes: %q", log)
	}
}
