package c_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/internal/testkit"
)

// messagesIn returns the messages with the number of their step. Their order within a step is left
// out, since a copy with one message damaged may bring the next one early.
func messagesIn(lines []string) (messages []string) {
	step := 0
	for _, line := range lines {
		if strings.HasPrefix(line, "packet ") {
			step++
		}
		if strings.HasPrefix(line, "\tmessage ") {
			messages = append(messages, fmt.Sprint(step, line))
		}
	}
	slices.Sort(messages)
	return messages
}

// messagesOf returns the messages of some kinds, in their order.
func messagesOf(lines []string, kinds ...string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
		return !strings.HasPrefix(line, "\tmessage ") || !slices.Contains(kinds, strings.Fields(line)[2])
	})
}

func countPackets(lines []string) int {
	return len(slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !strings.HasPrefix(line, "packet ") }))
}

func vectorName(path string) string {
	return strings.TrimPrefix(filepath.ToSlash(path), "../../conformance/")
}

func TestCutAndCorruptedCopiesChangeNothing(t *testing.T) {
	for _, path := range vectorPaths(t) {
		t.Run(vectorName(path), func(t *testing.T) {
			d := sanitized.driver(t)
			d.do("option patient 1")
			d.do("option damages-from 0")
			got := messagesIn(play(d, path))
			if want := messagesIn(vectorLines(path)); !slices.Equal(got, want) {
				t.Errorf("got %q\nwant %q", got, want)
			}
			if d.figure("errors") == 0 {
				t.Error("no copy was refused")
			}
		})
	}
}

// wantBeginningOfEachSession checks that got has the Every messages of want, in order
// and without a gap, up to some point. After a restart of the server they begin anew.
func wantBeginningOfEachSession(t *testing.T, got, want []string) {
	t.Helper()
	wantEnd, gotEnd := len(want), len(got)
	if restart := slices.Index(want, "\terror peerrestarted"); restart >= 0 {
		wantEnd, gotEnd = restart, slices.Index(got, want[restart-1])
		wantBeginningOfEachSession(t, got[gotEnd:], want[restart+1:])
	}
	sent, taken := messagesOf(want[:wantEnd], "every"), messagesOf(got[:gotEnd], "every")
	wantLines(t, "the Every messages", taken, sent[:min(len(taken), len(sent))])
}

// A damaged block breaks its reader until the server goes back, which a recording does not do. So the Every messages
// may stop early, and with them the states that wait for one. TestMatchInBothDirections has a server that does go back.
func TestCutAndCorruptedBlocksBringNoFalseMessage(t *testing.T) {
	// If only the runs were skipped, the count of those that stop early would fail.
	sanitized.needLibrary(t)
	stoppedEarly := 0
	for _, path := range vectorPaths(t) {
		want := vectorLines(path)
		if !slices.Contains(want, "version 2") || len(messagesOf(want, "every")) == 0 {
			continue
		}
		for third := range 3 {
			from := max(countPackets(want)*third/3, 1)
			t.Run(fmt.Sprint(vectorName(path), " from packet ", from), func(t *testing.T) {
				d := sanitized.driver(t)
				d.do("option patient 1")
				d.do("option damages-from", from)
				d.do("option damages-blocks-from", from)
				got := play(d, path)
				wantBeginningOfEachSession(t, got, want)
				wantLines(t, "the datagrams", messagesOf(got, "arrival", "late"), messagesOf(want, "arrival", "late"))
				for _, state := range messagesOf(got, "latest") {
					if !slices.Contains(want, state) {
						t.Errorf("the server did not publish %q", state)
					}
				}
				if len(messagesOf(got, "every")) < len(messagesOf(want, "every")) {
					stoppedEarly++
				}
			})
		}
	}
	testkit.WantBetween(t, "the runs in which a copy broke the reader", stoppedEarly, 20, 1000)
}

// Damaged copies count as bad messages too, so all that can be promised is that they bring the same end sooner.
func TestDamagedCopiesOnlyHastenTheEndOfAMisbehavingServer(t *testing.T) {
	const path, end, limit = "../../conformance/v1/misbehaving.txt", "\terror misbehaving", 16
	want := vectorLines(path)
	d := sanitized.driver(t)
	// Bad checksums are forgiven in the first second, which is when the first two packets come.
	d.do("option damages-from 2")
	got := play(d, path)
	if !slices.Contains(got, end) {
		t.Fatalf("the connection goes on: %q", got)
	}
	at := slices.Index(got, end)
	testkit.WantBetween(t, "the packets up to the end", countPackets(got[:at]), 3, countPackets(want)-1)
	testkit.WantEqual(t, "the bad messages", d.figure("errors"), limit+1)
	testkit.WantEqual(t, "the lines after the end", len(got[at+1:]), countPackets(got[at+1:]))
}
