package vectors

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/internal/testkit"
)

// Each case spoils what the Go client printed, as a faulty client would.
func TestTheJudgeFindsFaults(t *testing.T) {
	for _, c := range []struct {
		fault, vector, pattern, replacement, want string
	}{
		{"a missing message", "riders", `\n\tmessage .*`, "", "got [], want"},
		{"a missing step", "riders", `\nwait .*`, "", "did not print this step"},
		{"no acks", "snapshots", `\n\tout unreliable 1[89a-f].*`, "", "should have sent"},
		{"riders outside the checksum", "snapshots", `(out unreliable 19)....`, "${1}ffff", "checksum"},
		{"no keep-alives", "keep-alive", `\n\tout unreliable 1200.*`, "", `should have sent "packet"`},
		{"blocks on the unreliable lane", "client-send", `out reliable`, "out unreliable", "on the unreliable lane"},
		{"a damaged block", "client-send", `(out reliable e0)........`, "${1}00000000", "a server refuses it"},
		{"no restart", "client-send", `\n\tout reliable 0c.*`, "", "should have received"},
		{"a packet that is no hex", "riders", `out unreliable `, "out unreliable z", "in hex"},
	} {
		t.Run(c.fault, func(t *testing.T) {
			v := testkit.Must(Load(filepath.Join(stored, "v2", c.vector+".txt")))
			spoiled := regexp.MustCompile(c.pattern).ReplaceAllString(transcript(t, v), c.replacement)
			if err := Judge(v, spoiled); !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestTheJudgeFindsWhatMustNotBeSent(t *testing.T) {
	v := testkit.Must(Load(filepath.Join(stored, "v2", "keep-alive.txt")))
	first := &v.Steps[0]
	first.Checks = append(first.Checks, "unsent packet")
	if err := Judge(v, transcript(t, v)); !strings.Contains(fmt.Sprint(err), "should not have sent") {
		t.Errorf("got %v", err)
	}
}
