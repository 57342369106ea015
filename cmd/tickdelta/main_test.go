package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/cli"
	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/internal/trace"
	"github.com/tickdelta/tickdelta/internal/trace/tracetest"
	"github.com/tickdelta/tickdelta/internal/version"
)

// invoke runs a command line and expects its exit code.
func invoke(t *testing.T, want int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, log strings.Builder
	if got := run(t.Context(), args, console{out: &out, log: &log}); got != want {
		t.Fatalf("%q: exit code %d, want %d\n%s%s", args, got, want, &out, &log)
	}
	return out.String(), log.String()
}

// objects parses one JSON object per line, each with at least the given keys.
func objects(t *testing.T, output, keys string) []map[string]any {
	t.Helper()
	var all []map[string]any
	for line := range strings.Lines(output) {
		var object map[string]any
		if err := json.Unmarshal([]byte(line), &object); err != nil {
			t.Fatalf("%q: %v", line, err)
		}
		for key := range strings.FieldsSeq(keys) {
			if _, ok := object[key]; !ok {
				t.Errorf("no key %q in %s", key, line)
			}
		}
		all = append(all, object)
	}
	return all
}

func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// sampleTrace is an entity trace of one door that turns, with or without its .json.
func sampleTrace(t *testing.T, described bool) string {
	t.Helper()
	frames := make([]trace.Frame, 20)
	for i := range frames {
		frames[i] = trace.Frame{Time: time.Duration(i) * 5 * time.Millisecond, Data: []byte{1, 0, 7, 0, 1, 0, byte(i), 0, 0, 0}}
	}
	stem := filepath.Join(t.TempDir(), "door")
	if err := tracetest.Save(stem+".trace.zst", frames); err != nil {
		t.Fatal(err)
	}
	if described {
		writeFile(t, stem+".json", `{"native": {"lag3": 60}, "types": {"1": {"name": "door", "fields": [{"name": "angle", "kind": "int"}]}}}`)
	}
	return stem + ".trace.zst"
}

func TestBadUsageExitsWithTwo(t *testing.T) {
	for line, cause := range map[string]string{
		"":                                    "Commands:",
		"bnech":                               "bench",
		"bench":                               "<trace>",
		"bench a --codec gzip":                "vcdiff",
		"bench a --lag 0":                     "--lag",
		"bench a --passes 0":                  "--passes",
		"bench a --clients 0":                 "--clients",
		"demo --seconds 0":                    "--seconds",
		"replay a --transport sctp":           "kcp-reliable",
		"replay a --codec zstd-plain":         "--codec",
		"replay a --loss 5":                   "0.05",
		"replay a --loss NaN":                 "--loss",
		"replay a --dup 2":                    "--dup",
		"replay a --rtt 100":                  "--rtt",
		"replay a --jitter=-1ms":              "--jitter",
		"replay a --frames 0":                 "--frames",
		"replay a --tick 0":                   "--tick",
		"replay a --transport tcp --loss 0.1": "only --rtt",
		"vcdiff encode a b":                   "<delta>",
		"vcdiff decode a b c --max-mib 0":     "--max-mib",
	} {
		if out, log := invoke(t, cli.ExitUsage, strings.Fields(line)...); out != "" || !strings.Contains(log, cause) {
			t.Errorf("%q printed %q and logged %q", line, out, log)
		}
	}
}

func TestHelpIsAResult(t *testing.T) {
	if out, log := invoke(t, cli.ExitOK, "bench", "--help"); !strings.Contains(out, "--lag") || log != "" {
		t.Errorf("printed %q and logged %q", out, log)
	}
}

func TestVersionNamesTheReleaseAndTheWire(t *testing.T) {
	want := fmt.Sprintf("tickdelta %s (wire version %d)\n", version.Release(), deltamw.WireVersion)
	if out, log := invoke(t, cli.ExitOK, "--version"); out != want || log != "" {
		t.Errorf("printed %q and logged %q", out, log)
	}
}

func TestBenchRunsEveryCodecThatApplies(t *testing.T) {
	for described, want := range map[bool]string{
		false: "[learned protobuf vcdiff zstd zstd-plain raw]",
		true:  "[learned protobuf vcdiff zstd zstd-plain fields mask raw]",
	} {
		out, log := invoke(t, cli.ExitOK, "bench", sampleTrace(t, described), "--json")
		var names []any
		for _, row := range objects(t, out, "trace codec frames mismatches raw_bytes payload_bytes encode_ns decode_ns") {
			names = append(names, row["codec"])
			if row["trace"] != "door" || row["frames"] != 20.0 || row["raw_bytes"] != 10.0 || (row["native_bytes"] == 3.0) != described {
				t.Error(row)
			}
		}
		if fmt.Sprint(names) != want || log != "" {
			t.Errorf("codecs %v, log %q", names, log)
		}
	}
}

func TestBenchGoesOnAfterABadTrace(t *testing.T) {
	bad := writeFile(t, filepath.Join(t.TempDir(), "cut.trace"), "SDTRACE1\x00\x00")
	out, log := invoke(t, cli.ExitFailed, "bench", bad, sampleTrace(t, true), "--codec", "raw", "--codec", "zstd")
	if !strings.Contains(log, "cut.trace") || !strings.Contains(log, "truncated") || strings.Count(out, "door") != 3 {
		t.Errorf("printed %q and logged %q", out, log)
	}
}

func TestVcdiffReplacesAFileOnlyOnSuccess(t *testing.T) {
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	newer := strings.Repeat("the door is open; ", 70000)
	source := writeFile(t, in("old"), "the door is shut")
	target := writeFile(t, in("new"), newer)
	existing := writeFile(t, in("out"), "precious")
	holds := func(want string) {
		t.Helper()
		got, err := os.ReadFile(existing)
		files, _ := os.ReadDir(dir)
		if err != nil || string(got) != want || len(files) != 4 {
			t.Errorf("%.20q among %d files, %v", got, len(files), err)
		}
	}
	invoke(t, cli.ExitOK, "vcdiff", "encode", source, target, in("delta"))
	invoke(t, cli.ExitFailed, "vcdiff", "encode", source, in("absent"), existing)
	invoke(t, cli.ExitFailed, "vcdiff", "decode", source, target, in("partial"))
	invoke(t, cli.ExitFailed, "vcdiff", "decode", source, in("delta"), in("absent/out"))
	invoke(t, cli.ExitFailed, "vcdiff", "decode", source, in("delta"), existing, "--max-mib", "1")
	holds("precious")
	invoke(t, cli.ExitOK, "vcdiff", "decode", source, in("delta"), existing)
	holds(newer)
}

func TestVcdiffOverwritesNoInputThatItNeeds(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "old", "shut")
	writeFile(t, "new", "open")
	invoke(t, cli.ExitOK, "vcdiff", "encode", "old", "new", "delta")
	for _, line := range []string{"encode old new ./old", "encode old new ./new", "decode old delta ./delta"} {
		if _, log := invoke(t, cli.ExitUsage, strings.Fields("vcdiff "+line)...); !strings.Contains(log, "would overwrite") {
			t.Errorf("%s: logged %q", line, log)
		}
	}
	invoke(t, cli.ExitOK, "vcdiff", "decode", "old", "delta", "old")
	if got, err := os.ReadFile("old"); string(got) != "open" {
		t.Errorf("patching in place gave %q, %v", got, err)
	}
}

func TestVcdiffNamesTheFileAtFault(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "small", "")
	writeFile(t, "huge", strings.Repeat("x", 1<<20+1))
	for _, line := range []string{"encode huge small out", "encode small huge out", "decode huge small out", "decode small huge out"} {
		if _, log := invoke(t, cli.ExitFailed, strings.Fields("vcdiff "+line+" --max-mib 1")...); !strings.Contains(log, "huge is over 1 MiB") {
			t.Errorf("%s: logged %q", line, log)
		}
	}
	if _, log := invoke(t, cli.ExitFailed, "vcdiff", "encode", "small", "small", ""); strings.Contains(log, ".tickdelta-") {
		t.Errorf("logged %q", log)
	}
}

func TestInterruptedVcdiffWritesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "old", "shut")
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	code := run(ctx, []string{"vcdiff", "encode", "old", "old", "delta"}, console{out: io.Discard, log: io.Discard})
	if _, err := os.Stat("delta"); code != cli.ExitFailed || err == nil {
		t.Errorf("exit code %d, and the delta: %v", code, err)
	}
}

// A description's names are only labels, and need not suit a schema.
func TestBenchTakesAnyNamesInADescription(t *testing.T) {
	path := filepath.Join(t.TempDir(), "door.trace")
	if err := tracetest.Save(path, []trace.Frame{{Data: append([]byte{1, 0, 7, 0, 4, 0}, "four 32-bit word"...)}}); err != nil {
		t.Fatal(err)
	}
	writeFile(t, strings.TrimSuffix(path, "trace")+"json", `{"types": {"1": {"name": "big door", "fields": [
		{"name": "hit points", "kind": "int"}, {"name": "pad", "kind": "int"}, {"name": "pad", "kind": "int"}, {"kind": "float"}]}}}`)
	invoke(t, cli.ExitOK, "bench", path, "--codec", "mask")
}

func TestReplayWithEveryCodec(t *testing.T) {
	const keys = "published installed mismatches converged fulls resyncs raw_bytes message_bytes wire_bytes age_p50_ms age_p99_ms"
	for _, name := range wireCodecs() {
		out, log := invoke(t, cli.ExitOK, "replay", sampleTrace(t, true), "--codec", name, "--transport", "udp", "--frames", "15", "--tick", "1ms", "--json")
		rows := objects(t, out, keys)
		if len(rows) != 1 || log != "" {
			t.Fatalf("printed %q and logged %q", out, log)
		}
		if row := rows[0]; row["codec"] != name || row["published"] != 15.0 || row["raw_bytes"] != 150.0 || row["converged"] != true {
			t.Error(row)
		}
	}
}

func TestReplayReportsWhatItMeasuredBeforeAFailure(t *testing.T) {
	path := filepath.Join(t.TempDir(), "huge.trace.zst")
	if err := tracetest.Save(path, []trace.Frame{{}, {Time: time.Millisecond, Data: make([]byte, 2<<20)}}); err != nil {
		t.Fatal(err)
	}
	out, log := invoke(t, cli.ExitFailed, "replay", path)
	if !strings.Contains(out, "the last did not arrive") || !strings.Contains(log, "frame 1") || !strings.Contains(log, "too large") {
		t.Errorf("printed %q and logged %q", out, log)
	}
}

func TestDemoEndsWithTheSaving(t *testing.T) {
	out, log := invoke(t, cli.ExitOK, "demo", "--seconds", "1")
	var saved float64
	var verified int
	_, figures, _ := strings.Cut(out, "Saved")
	if _, err := fmt.Sscanf(figures, "%f%%\nVerified %d", &saved, &verified); err != nil || saved < 30 || verified < 1 || !strings.Contains(log, "1 s: published") {
		t.Errorf("printed %q and logged %q: %v", out, log, err)
	}
}
