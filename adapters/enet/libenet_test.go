package enet_test

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/tickdelta/tickdelta/adapters/enet"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

// What testdata/peer.c uses.
const (
	libenetChannels    = 4
	orderChannel       = 3
	libenetConnectData = 0x1234ABCD
)

// buildLibenetPeer compiles testdata/peer.c against the system's libenet.
func buildLibenetPeer(tb testing.TB) string {
	tb.Helper()
	cc := testenv.Program(tb, "cc")
	if out, err := exec.Command(cc, "-E", "-include", "enet/enet.h", "-x", "c", os.DevNull, "-o", os.DevNull).CombinedOutput(); err != nil {
		testenv.Missing(tb, "libenet-dev is not installed: "+string(out))
	}
	return buildPeer(tb, "-O2", "-Wall", "-lenet")
}

// buildCSharpPeer compiles it against ENet-CSharp, which no distribution packages.
func buildCSharpPeer(tb testing.TB) string {
	tb.Helper()
	checkout := os.Getenv("ENET_CSHARP")
	if checkout == "" {
		tb.Skip("ENET_CSHARP does not name a checkout of ENet-CSharp")
	}
	return buildPeer(tb, "-DCSHARP", "-I", filepath.Join(checkout, "Source", "Native"))
}

func buildPeer(tb testing.TB, flags ...string) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "peer")
	if out, err := exec.Command(testenv.Program(tb, "cc"), append([]string{"-o", path, "testdata/peer.c"}, flags...)...).CombinedOutput(); err != nil {
		tb.Fatalf("cc: %v\n%s", err, out)
	}
	return path
}

// libenet is a running testdata/peer.c.
type libenet struct {
	tb    testing.TB
	lines *bufio.Scanner
}

func startLibenet(tb testing.TB, program, role string, port int, options ...string) *libenet {
	tb.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	cmd := exec.CommandContext(ctx, program, append([]string{role, strconv.Itoa(port)}, options...)...)
	cmd.Stderr = os.Stderr
	_, err := cmd.StdinPipe() // held open, so that the peer cannot outlive the test
	testkit.NoError(tb, err)
	stdout, err := cmd.StdoutPipe()
	testkit.NoError(tb, err)
	testkit.NoError(tb, cmd.Start())
	tb.Cleanup(func() {
		cancel()
		_ = cmd.Wait()
	})
	return &libenet{tb, bufio.NewScanner(stdout)}
}

// scan reads the peer's next line, which must have the given form.
func (l *libenet) scan(format string, values ...any) {
	l.tb.Helper()
	if !l.lines.Scan() {
		l.tb.Fatalf("libenet ended before it said %q", format)
	}
	if _, err := fmt.Sscanf(l.lines.Text()+"\n", format+"\n", values...); err != nil {
		l.tb.Fatalf("libenet said %q, want %q", l.lines.Text(), format)
	}
}

func startLibenetServer(tb testing.TB, program string, options ...string) (*libenet, string) {
	tb.Helper()
	peer := startLibenet(tb, program, "server", 0, options...)
	var port int
	peer.scan("port %d", &port)
	return peer, fmt.Sprintf("127.0.0.1:%d", port)
}

func portOf(addr net.Addr) int { return addr.(*net.UDPAddr).Port }

// meeting is the adapter connected to libenet through a relay.
type meeting struct {
	*enet.Conn
	peer  *libenet
	relay *netsim.UDPRelay
}

var libenetRoles = []string{"server", "client"}

func meet(t *testing.T, program, libenetRole string, cfg enet.Config, network netsim.Config, options ...string) meeting {
	t.Helper()
	cfg.IdleTimeout, cfg.Channels, cfg.ConnectData = patience, 9, 77
	if cfg.Checksum {
		options = append(options, "checksum")
	}
	var m meeting
	if libenetRole == "server" {
		var address string
		m.peer, address = startLibenetServer(t, program, options...)
		m.relay = newRelay(t, address, network)
		m.Conn = dial(t, m.relay.Addr(), cfg)
		m.peer.scan("connect 77 channels 4")
	} else {
		l := listen(t, cfg)
		m.relay = newRelay(t, l.Addr().String(), network)
		m.peer = startLibenet(t, program, "client", portOf(m.relay.Addr()), options...)
		m.Conn = accept(t, l)
		m.peer.scan("connect 0 channels 4")
		if m.ConnectData() != libenetConnectData {
			t.Errorf("connect data is %#x, want %#x", m.ConnectData(), libenetConnectData)
		}
	}
	if m.Channels() != libenetChannels {
		t.Errorf("%d channels, want %d", m.Channels(), libenetChannels)
	}
	return m
}

func order(tb testing.TB, c *enet.Conn, format string, values ...any) {
	tb.Helper()
	testkit.NoError(tb, send(testkit.Lifetime(tb), c, enet.Packet{Channel: orderChannel, Data: fmt.Appendf(nil, format, values...)}))
}
