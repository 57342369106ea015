package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/cli"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/internal/trace"
	"github.com/tickdelta/tickdelta/internal/trace/tracetest"
)

// chatTrace has two types of message, whose first bytes would act on a page and on a terminal.
func chatTrace(t *testing.T, name string) string {
	var frames []trace.Frame
	for i := range 60 {
		text := fmt.Appendf(nil, "%s %x %d", []string{"<script>", "\x1b[2J\x1b[2J"}[i%2], testkit.Noise(1, 200), i)
		frames = append(frames, trace.Frame{Time: time.Duration(i) * 50 * time.Millisecond, Data: text})
	}
	path := filepath.Join(t.TempDir(), name)
	testkit.NoError(t, tracetest.Save(path, frames))
	return path
}

func TestCompareEndsWithTheLinesToUse(t *testing.T) {
	out, _ := invoke(t, cli.ExitOK, "compare", chatTrace(t, "chat.trace"))
	for _, way := range []string{"none", "snappy", "deflate stream", "zstd stream", "netconn", "Send"} {
		if !strings.Contains(out, "\n"+way+" ") {
			t.Errorf("there is no row for %s in\n%s", way, out)
		}
	}
	if !strings.HasSuffix(out, "netconn.Client(conn, netconn.Config{}) // at the client\n") {
		t.Errorf("it ends otherwise:\n%s", out)
	}
}

func TestCompareGoesOnAfterABadTrace(t *testing.T) {
	good := chatTrace(t, "chat.trace")
	out, log := invoke(t, cli.ExitFailed, "compare", "--json", "--transport", "udp", testkit.File(t, "bad.trace", "junk"), good)
	results := objects(t, out, "trace seconds messages bytes transport lane rtt_ms ways types advice")
	if len(results) != 1 || results[0]["lane"] != "unreliable" || !strings.Contains(log, "bad.trace") {
		t.Errorf("it printed\n%s%s", out, log)
	}
}

func TestCompareKeepsOtherPeoplesTextAsText(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a file cannot have such a name here")
	}
	path := chatTrace(t, "<img src=x>\x1b[31m\u202e.trace")
	pagePath := filepath.Join(t.TempDir(), "page.html")
	out, log := invoke(t, cli.ExitFailed, "compare", "--type-size", "8", "--html", pagePath, path, path+".missing")
	page := string(testkit.Must(os.ReadFile(pagePath)))
	if strings.ContainsAny(out+log+page, "\x1b\u202e") || !strings.Contains(out, `\x1b[31m`) {
		t.Errorf("control characters came through in %q", out+log)
	}
	if strings.Contains(page, "<img") || strings.Contains(page, "<script") || !strings.Contains(page, "&lt;img") || !strings.Contains(page, "&lt;script") {
		t.Errorf("markup came through in\n%s", page)
	}
	if strings.Contains(page, "ZgotmplZ") || strings.Contains(page, "NaN") || strings.Count(page, "<polyline") != 3 {
		t.Errorf("the charts are broken in\n%s", page)
	}
}

func TestCompareNamesABadFlag(t *testing.T) {
	path := chatTrace(t, "chat.trace")
	for _, flag := range []string{"--transport=pigeon", "--lane=fast", "--rtt=1h", "--framing=9", "--length=-1s", "--type-size=0", "--type-offset=-1", "--html=" + path} {
		name, _, _ := strings.Cut(flag, "=")
		if _, log := invoke(t, cli.ExitUsage, "compare", flag, path); !strings.Contains(log, name) {
			t.Errorf("%s: %s", flag, log)
		}
	}
}
