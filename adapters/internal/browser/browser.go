// Package browser runs a script in headless Chromium, for the adapters' tests.
package browser

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

// page reports what the script's default export returns or throws.
const page = `<!doctype html><script type="module">
const report = (text) => fetch("/report", { method: "POST", body: text });
import("/page.js").then((script) => script.default(new URLSearchParams(location.search))).then(report, (error) => report("threw " + error));
</script>`

// Run serves the folder testdata from 127.0.0.1, next to the routes of mux, and
// calls the default export of its page.js with query. It returns the result.
func Run(tb testing.TB, mux *http.ServeMux, query string) string {
	tb.Helper()
	chromium := testenv.Program(tb, "chromium")
	reports := make(chan string, 1)
	mux.Handle("/", http.FileServer(http.Dir("testdata")))
	mux.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, page) })
	mux.HandleFunc("POST /report", func(_ http.ResponseWriter, r *http.Request) { reports <- string(testkit.Must(io.ReadAll(r.Body))) })
	server := httptest.NewServer(mux)
	defer server.Close()

	// Chromium's children may still write to the profile after it has ended, which would fail tb.TempDir.
	profile := testkit.Must(os.MkdirTemp("", "chromium"))
	defer os.RemoveAll(profile)
	ctx, cancel := context.WithTimeout(context.Background(), testkit.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, chromium, "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
		"--no-first-run", "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir="+profile, server.URL+"/?"+query)
	var log bytes.Buffer
	cmd.Stderr = &log
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 5 * time.Second
	testkit.NoError(tb, cmd.Start())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = cmd.Wait() // ProcessState has it
	}()
	select {
	case report := <-reports:
		cancel()
		<-ended
		return report
	case <-ended:
		tb.Fatalf("Chromium ended without a report: %v\n%s", cmd.ProcessState, &log)
		return ""
	}
}
