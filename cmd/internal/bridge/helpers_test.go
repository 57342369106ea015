package bridge_test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"go.uber.org/goleak"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/settings"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/plugins"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

// patience is a deadline that only a failure reaches, however busy the machine.
// It outlasts the minute for which a session that ends waits for a last ack that was lost.
const patience = 90 * time.Second

const (
	anyPort = "127.0.0.1:0"
	// longWindow keeps a starved process from passing for a broken link.
	longWindow = "--reattach-window=2m"
	// noQueries keeps a starved player from passing for a server browser.
	noQueries = "--query-timeout=0s"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == servePlugin {
		plugins.Serve(counters{joined: os.Args[2]})
	}
	// Most tests wait for timers, so many fit on one core.
	_ = flag.Set("test.parallel", "24")
	goleak.VerifyTestMain(m,
		goleak.IgnoreAnyFunction("github.com/xtaci/kcp-go/v5.(*TimedSched).run"),
		goleak.IgnoreAnyFunction("github.com/xtaci/kcp-go/v5.postProcessWorker"))
}

func deadline(tb testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(tb.Context(), patience)
	tb.Cleanup(cancel)
	return ctx
}

func noise(r *rand.Rand, size int) []byte {
	b := make([]byte, size)
	for i := range b {
		b[i] = byte(r.Uint32())
	}
	return b
}

// drift changes one byte in fifty.
func drift(r *rand.Rand, b []byte) []byte {
	for range len(b)/50 + 1 {
		b[r.IntN(len(b))]++
	}
	return b
}

func writeFile(tb testing.TB, name string, content []byte) string {
	path := filepath.Join(tb.TempDir(), name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		tb.Fatal(err)
	}
	return path
}

// journal is a bridge's log, which a failed test prints.
type journal struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func newJournal(tb testing.TB, name string) (*journal, *slog.Logger) {
	j := new(journal)
	tb.Cleanup(func() {
		if tb.Failed() {
			tb.Logf("the %s's log:\n%s", name, j)
		}
	})
	return j, slog.New(slog.NewTextHandler(j, nil))
}

func (j *journal) Write(b []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.Write(b)
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.String()
}

// lines returns the lines that hold all the parts.
func (j *journal) lines(parts ...string) (found []string) {
	for line := range strings.Lines(j.String()) {
		if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
			found = append(found, line)
		}
	}
	return found
}

func (j *journal) await(tb testing.TB, parts ...string) string {
	tb.Helper()
	testkit.Eventually(tb, fmt.Sprintf("a log line with %q", parts), func() bool { return len(j.lines(parts...)) > 0 })
	return j.lines(parts...)[0]
}

// field returns the value of a key in a log line.
func field(line, key string) string {
	return regexp.MustCompile(` ` + regexp.QuoteMeta(key) + `=(\S+)`).FindStringSubmatch(line)[1]
}

type server struct {
	*bridge.Server
	log *journal
	// url is what a client dials.
	url string
}

type client struct {
	*bridge.Client
	log *journal
}

// serverConfig takes the flags of the command. The link is kcp2k unless they say otherwise.
func serverConfig(game string, flags ...string) bridge.ServerConfig {
	var s settings.Server
	testkit.Must(kong.Must(&s).Parse(append([]string{"--listen=kcp2k://" + anyPort, "--game=" + game, longWindow, noQueries}, flags...)))
	return testkit.Must(s.Resolve())
}

func startServer(tb testing.TB, game string, flags ...string) server {
	tb.Helper()
	cfg := serverConfig(game, flags...)
	j, log := newJournal(tb, "server")
	started := testkit.Must(bridge.NewServer(cfg, log))
	tb.Cleanup(started.Close)
	return server{Server: started, log: j, url: cfg.Link.Transport + "://" + started.Addr().String()}
}

func startClient(tb testing.TB, scheme, url string, flags ...string) client {
	tb.Helper()
	var c settings.Client
	testkit.Must(kong.Must(&c).Parse(append([]string{"--listen=" + scheme + "://" + anyPort, "--server=" + url, longWindow}, flags...)))
	j, log := newJournal(tb, "client")
	started := testkit.Must(bridge.NewClient(testkit.Must(c.Resolve()), log))
	tb.Cleanup(started.Close)
	return client{Client: started, log: j}
}

func (s server) pin(tb testing.TB) string {
	return "--pin=" + field(s.log.await(tb, "msg=listening"), "pin")
}

// pair is two bridges with a network between them.
type pair struct {
	server  server
	client  client
	network *netsim.UDPRelay
}

type pairOptions struct {
	quic    bool
	network netsim.Config
	// both are flags for both ends.
	server, both []string
}

func startPair(tb testing.TB, game string, o pairOptions) pair {
	tb.Helper()
	link := "kcp2k"
	serverFlags := slices.Concat(o.server, o.both)
	clientFlags := o.both
	if o.quic {
		link = "quic"
	}
	s := startServer(tb, game, append(serverFlags, "--listen="+link+"://"+anyPort)...)
	if o.quic {
		clientFlags = append(slices.Clone(clientFlags), s.pin(tb))
	}
	network := testkit.Must(netsim.NewUDPRelay(s.Addr().String(), o.network))
	tb.Cleanup(func() { network.Close() })
	scheme, _, _ := strings.Cut(game, "://")
	return pair{server: s, network: network, client: startClient(tb, scheme, link+"://"+network.Addr().String(), clientFlags...)}
}

func (p pair) addr() string { return p.client.Addr().String() }

func get(tb testing.TB, admin net.Addr, path string) (status int, body string) {
	tb.Helper()
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get("http://" + admin.String() + path)
	if err != nil {
		tb.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode, string(testkit.Must(io.ReadAll(response.Body)))
}

// metric returns the value of a series, or zero if there is none.
func metric(tb testing.TB, admin net.Addr, series string) float64 {
	_, body := get(tb, admin, "/metrics")
	for line := range strings.Lines(body) {
		if value, ok := strings.CutPrefix(line, series+" "); ok {
			return testkit.Must(strconv.ParseFloat(strings.TrimSpace(value), 64))
		}
	}
	return 0
}
