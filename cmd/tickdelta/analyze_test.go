package main

import (
	"context"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/capture"
	"github.com/tickdelta/tickdelta/cmd/internal/capture/capturetest"
	"github.com/tickdelta/tickdelta/cmd/internal/cli"
	"github.com/tickdelta/tickdelta/internal/demoworld"
)

// sampleCapture has the given number of states from a UDP server.
func sampleCapture(form capturetest.Form, states int) string {
	world := demoworld.New(1, 8)
	packets := make([]capture.Packet, states)
	for i := range packets {
		world.Step()
		packets[i] = capture.Packet{
			Time: time.Duration(i) * 50 * time.Millisecond, Transport: capture.UDP, Payload: world.AppendBytes([]byte("<i>state")),
			Src: netip.MustParseAddrPort("192.0.2.1:7777"), Dst: netip.MustParseAddrPort("192.0.2.2:40000"),
		}
	}
	return string(form.Save(packets))
}

// pipeToStdin makes standard input a pipe, and returns its other end.
func pipeToStdin(t *testing.T) *os.File {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	old := os.Stdin
	os.Stdin = r
	t.Cleanup(func() {
		os.Stdin = old
		w.Close()
		r.Close()
	})
	return w
}

func TestAnalyzeWritesAPageAndATraceThatBenchTakes(t *testing.T) {
	dir := t.TempDir()
	path := writeFile(t, filepath.Join(dir, "match.pcap"), sampleCapture(capturetest.Form{}, 60))
	page := filepath.Join(dir, "report.html")
	kind := filepath.Join(dir, "state.trace.zst")
	out, log := invoke(t, cli.ExitOK, "analyze", path, "--html", page, "--trace", kind, "--json")
	if all := objects(t, out, "capture packets rtt_ms game plans down up offers server_command client_command"); len(all) != 1 || !strings.Contains(log, "60 messages of kind 1") {
		t.Error(out, log)
	}
	if content, err := os.ReadFile(page); err != nil || !strings.Contains(string(content), "&lt;i&gt;state") {
		t.Errorf("%v\n%s", err, content)
	}
	out, _ = invoke(t, cli.ExitOK, "bench", kind, "--codec", "raw", "--json")
	if objects(t, out, "frames")[0]["frames"] != 60.0 {
		t.Error(out)
	}
	out, _ = invoke(t, cli.ExitOK, "analyze", kind)
	if !strings.Contains(out, "a trace of 60 frames") || !strings.Contains(out, "would save") {
		t.Error(out)
	}
	before, _ := os.ReadFile(kind)
	_, log = invoke(t, cli.ExitFailed, "analyze", path, "--trace", kind, "--kind", "9")
	if after, _ := os.ReadFile(kind); !strings.Contains(log, "there is no kind 9") || string(after) != string(before) {
		t.Errorf("%s; the old trace had %d bytes and has %d", log, len(before), len(after))
	}
}

func TestAnalyzeReadsAPipeAsItReadsAFile(t *testing.T) {
	content := sampleCapture(capturetest.Form{Pcapng: true, Gzip: true}, 400)
	want, _ := invoke(t, cli.ExitOK, "analyze", writeFile(t, filepath.Join(t.TempDir(), "standard input"), content))
	temp := t.TempDir()
	w := pipeToStdin(t)
	t.Setenv("TMPDIR", temp)
	go func() {
		_, _ = w.WriteString(content)
		w.Close()
	}()
	got, _ := invoke(t, cli.ExitOK, "analyze", "-")
	if left, _ := os.ReadDir(temp); got != want || len(left) > 0 {
		t.Errorf("%s\nwant\n%s\nleft behind: %v", got, want, left)
	}
}

func TestAnalyzeTakesAnInterruptForTheEndOfAPipe(t *testing.T) {
	w := pipeToStdin(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	go func() {
		// This is more than a pipe holds, so most of it has been read when the write returns.
		_, _ = w.WriteString(sampleCapture(capturetest.Form{}, 1000))
		interrupt()
	}()
	var out strings.Builder
	if code := run(ctx, []string{"analyze", "-"}, console{out: &out, log: io.Discard}); code != cli.ExitOK || !strings.Contains(out.String(), "would save") {
		t.Errorf("exit code %d\n%s", code, &out)
	}
}

func TestAnalyzeRefusesAPipeOfSomethingElseAtOnce(t *testing.T) {
	w := pipeToStdin(t)
	go func() { _, _ = w.WriteString(strings.Repeat("IP 192.0.2.1 > 192.0.2.2: UDP\n", 2000)) }()
	if _, log := invoke(t, cli.ExitFailed, "analyze", "-"); !strings.Contains(log, "standard input: not a pcap") {
		t.Error(log)
	}
}

func TestAnalyzeNamesWhatIsWrong(t *testing.T) {
	dir := t.TempDir()
	file := func(name, content string) string { return writeFile(t, filepath.Join(dir, name), content) }
	whole := sampleCapture(capturetest.Form{}, 60)
	good := file("good", whole)
	for _, c := range []struct {
		code int
		want string
		args []string
	}{
		{cli.ExitOK, "The file is cut short", []string{file("cut", whole[:len(whole)-9])}},
		{cli.ExitFailed, "the file is cut short", []string{file("stub", whole[:9])}},
		{cli.ExitFailed, "The capture is empty", []string{file("none", sampleCapture(capturetest.Form{}, 0))}},
		{cli.ExitFailed, "the file is empty", []string{file("empty", "")}},
		{cli.ExitFailed, "zip archive", []string{file("zip", "PK\x03\x04....")}},
		{cli.ExitFailed, "is a folder", []string{dir}},
		{cli.ExitFailed, "No packet is to or from port 9", []string{good, "--port", "9"}},
		{cli.ExitFailed, "report.html", []string{good, "--html", filepath.Join(dir, "absent", "report.html")}},
		{cli.ExitOK, "warning: --port is given more than once", []string{good, "--port", "9", "--port", "7777"}},
		{cli.ExitUsage, "--port is 0", []string{good, "--port", "0"}},
		{cli.ExitUsage, "--rtt is 1m0s", []string{good, "--rtt", "1m"}},
		{cli.ExitUsage, "--kind needs --trace", []string{good, "--kind", "1"}},
		{cli.ExitUsage, "the capture itself", []string{good, "--html", good}},
		{cli.ExitUsage, "hexadecimal", []string{good, "--snapshots", "prefix=xyz"}},
	} {
		if out, log := invoke(t, c.code, append([]string{"analyze"}, c.args...)...); !strings.Contains(out+log, c.want) {
			t.Errorf("%v: no %q in\n%s%s", c.args, c.want, out, log)
		}
	}
}

func TestTheKeysOfTheCommandsStayWhenTheBridgeWouldSaveNothing(t *testing.T) {
	path := writeFile(t, filepath.Join(t.TempDir(), "short.pcap"), sampleCapture(capturetest.Form{}, 1))
	out, _ := invoke(t, cli.ExitOK, "analyze", path, "--port", "7777", "--json")
	if result := objects(t, out, "game")[0]; result["server_command"] != "" || result["client_command"] != "" {
		t.Error(out)
	}
}
