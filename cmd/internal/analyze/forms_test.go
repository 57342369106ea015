package analyze_test

import (
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/tickdelta/tickdelta/cmd/internal/analyze"
	"github.com/tickdelta/tickdelta/cmd/internal/capture"
	"github.com/tickdelta/tickdelta/cmd/internal/capture/capturetest"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

func sameResult(t *testing.T, name string, got, want *analyze.Analysis) {
	t.Helper()
	if !reflect.DeepEqual(got.Result, want.Result) {
		t.Errorf("%s gives\n%s\nwant\n%s", name, text(t, got), text(t, want))
	}
}

func TestEveryFormGivesTheSameReport(t *testing.T) {
	testenv.NothingToRace(t)
	lines, options := match(40), analyze.Options{RTT: usualRTT}
	for _, packets := range [][]capture.Packet{overENet(player(1), lines, false), overTCP(gameServer, player(1), prefixed(lines), 200)} {
		want := analyzePackets(t, packets)
		for name, f := range capturetest.Forms() {
			got := analyzeFile(t, f.Save(packets), options)
			if f.Everywhere {
				says(t, got, "again on a second interface")
				got.Notes = got.Notes[1:]
			}
			sameResult(t, name, got, want)
		}
	}
}

func TestIPv6GivesTheSameFigures(t *testing.T) {
	lines := match(40)
	want := analyzePackets(t, overUDP(gameServer, player(1), lines))
	packets := overUDP(netip.MustParseAddrPort("[2001:db8::1]:7777"), netip.MustParseAddrPort("[2001:db8::2]:40001"), lines)
	got := analyzeFile(t, form{Fragment: 128}.Save(packets), analyze.Options{RTT: usualRTT})
	if !reflect.DeepEqual(got.Down, want.Down) || !reflect.DeepEqual(got.Up, want.Up) {
		t.Errorf("IPv6 gives\n%s\nwant\n%s", text(t, got), text(t, want))
	}
	says(t, got, "IPv6 adds 20 bytes to each packet", `--game "udp://[2001:db8::1]:7777"`)
}

func TestRealToolsGiveTheSameReport(t *testing.T) {
	testenv.NothingToRace(t)
	t.Parallel()
	original := testkit.Must(os.ReadFile(testenv.Data(t, "games", "stk-connection.pcap")))
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "original"), original, 0o600); err != nil {
		t.Fatal(err)
	}
	// Each tool writes to standard output, which becomes a file of the given name.
	save := func(name, tool string, args ...string) []byte {
		cmd := exec.CommandContext(t.Context(), testenv.Program(t, tool), args...)
		cmd.Dir = dir
		out, err := cmd.Output()
		if err != nil || os.WriteFile(filepath.Join(dir, name), out, 0o600) != nil {
			t.Fatalf("%s %v: %v", tool, args, err)
		}
		return out
	}
	// Two halves, of different link types.
	save("first", "editcap", "-r", "original", "-", "1-300")
	save("second", "editcap", "-F", "nsecpcap", "-L", "-C", "14", "-T", "rawip", "original", "-", "1-300")
	options := analyze.Options{RTT: usualRTT}
	want := analyzeFile(t, original, options)
	for _, step := range [][]string{
		{"nanoseconds", "editcap", "-F", "nsecpcap", "original", "-"},
		{"pcapng", "editcap", "-F", "pcapng", "--capture-comment", "a race", "-a", "7:a comment", "nanoseconds", "-"},
		{"gzip", "gzip", "-c", "pcapng"},
		{"raw ipv4", "editcap", "-L", "-C", "14", "-T", "rawip4", "original", "-"},
		{"two interfaces", "mergecap", "-w", "-", "first", "second"},
	} {
		sameResult(t, step[0], analyzeFile(t, save(step[0], step[1], step[2:]...), options), want)
	}
	sections := slices.Concat(save("a", "editcap", "-F", "pcapng", "first", "-"), save("b", "editcap", "-F", "pcapng", "second", "-"))
	sameResult(t, "two sections", analyzeFile(t, sections, options), want)

	cut := analyzeFile(t, save("cut", "editcap", "-s", "128", "original", "-"), options)
	says(t, cut, "ENet game", "2 players", "A snap length of 128 bytes")
	if cut.Down.Total.Now != want.Down.Total.Now {
		t.Errorf("the cut capture has %+v, want %+v", cut.Down.Total.Now, want.Down.Total.Now)
	}
}
