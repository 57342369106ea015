package kcp_test

import (
	"bufio"
	"bytes"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/adapters/internal/fixture"
	"github.com/tickdelta/tickdelta/adapters/kcp"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
)

// TestStockKCP2K talks to the C# library, which no distribution packages.
// KCP2K lists checkouts of it, of any versions from 1.37 on, as PATH would. It needs
// the compiler csc, since mcs does not know local functions.
func TestStockKCP2K(t *testing.T) {
	checkouts := filepath.SplitList(os.Getenv("KCP2K"))
	if len(checkouts) == 0 {
		t.Skip("KCP2K does not name a checkout of kcp2k")
	}
	for _, checkout := range checkouts {
		t.Run(filepath.Base(checkout), func(t *testing.T) {
			sources := filepath.Join(checkout, "kcp2k", "kcp2k")
			program := filepath.Join(t.TempDir(), "Peer.exe")
			compile := exec.Command(testenv.Program(t, "csc"), "-unsafe", "-out:"+program, "testdata/Peer.cs", "-recurse:"+filepath.Join(sources, "*.cs"))
			if out, err := compile.CombinedOutput(); err != nil {
				t.Fatalf("csc: %v\n%s", err, out)
			}
			// 1.38 put the cookie in the header of the first hello, and renamed that.
			header := testkit.Must(os.ReadFile(filepath.Join(sources, "highlevel", "KcpHeader.cs")))
			if !bytes.Contains(header, []byte("Hello")) {
				refusesStock(t, program)
				return
			}
			for _, weLeave := range []bool{false, true} {
				l := listen(t, kcp.Config{})
				output := runStock(t, program, "client", strconv.Itoa(l.Addr().(*net.UDPAddr).Port))
				talkToStock(t, testkit.Must(l.Accept(testkit.Context(t))), output, weLeave)

				output = runStock(t, program, "server")
				output.Scan()
				talkToStock(t, testkit.Must(kcp.Dial(testkit.Context(t), output.Text(), kcp.Config{})), output, weLeave)
			}
		})
	}
}

func runStock(t *testing.T, program string, args ...string) *bufio.Scanner {
	cmd := exec.CommandContext(testkit.Context(t), testenv.Program(t, "mono"), append([]string{program}, args...)...)
	cmd.Stderr = os.Stderr
	input := testkit.Must(cmd.StdinPipe())
	output := testkit.Must(cmd.StdoutPipe())
	testkit.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = input.Close()
		_ = cmd.Wait()
	})
	return bufio.NewScanner(output)
}

func refusesStock(t *testing.T, program string) {
	l := listen(t, kcp.Config{})
	runStock(t, program, "client", strconv.Itoa(l.Addr().(*net.UDPAddr).Port))
	testkit.Eventually(t, "its hello", func() bool { return l.Stats().Outdated > 0 })
	testkit.WantError(t, l.Stats().LastOutdated, kcp.ErrOldPeer, "1.38 or later")

	output := runStock(t, program, "server")
	output.Scan()
	_, err := kcp.Dial(testkit.Context(t), output.Text(), kcp.Config{IdleTimeout: 2 * time.Second})
	testkit.WantError(t, err, nil, "1.38 or later")
}

func talkToStock(t *testing.T, c transport.Channel, output *bufio.Scanner, weLeave bool) {
	defer c.Close()
	lookLikeKinds := []string{"\x04\x04first", "\x05", "\x04"}
	// Until the peer has shown its version, they may take either lane.
	for _, msg := range lookLikeKinds {
		fixture.Send(t, c, transport.Unreliable, []byte(msg))
		if got, _, err := c.Receive(testkit.Context(t), nil); err != nil || string(got) != msg {
			t.Fatalf("%q came back as %q, %v", msg, got, err)
		}
	}
	fixture.Send(t, c, transport.Reliable, []byte("unreliably"))
	fixture.Expect(t, c, transport.Unreliable, []byte("unreliably"))
	for _, msg := range lookLikeKinds {
		fixture.Send(t, c, transport.Unreliable, []byte(msg))
		fixture.Expect(t, c, transport.Unreliable, []byte(msg))
	}
	fixture.Send(t, c, transport.Reliable, testkit.Pattern(100_000))
	fixture.Expect(t, c, transport.Reliable, testkit.Pattern(100_000))
	if weLeave {
		c.Close()
	} else {
		fixture.Send(t, c, transport.Reliable, []byte("bye"))
		fixture.ExpectEnd(t, c, "by the peer")
	}
	if output.Scan(); output.Text() != "disconnected" {
		t.Errorf("the peer says %q", output.Text())
	}
}
