//go:build unix

package main

import (
	"bufio"
	"encoding/json"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/handover"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

// patience is a deadline that only a failure reaches.
const patience = time.Minute

// child is a bridge in a process of its own.
type child struct {
	*exec.Cmd
	t     *testing.T
	lines *bufio.Scanner
	// url is where it listens, and pin names a QUIC server's key.
	url, pin string
}

func start(t *testing.T, args ...string) child {
	return startProgram(t, exec.Command(testkit.Must(os.Executable()), append(args, "--log-format=json")...))
}

func startProgram(t *testing.T, program *exec.Cmd) child {
	c := child{Cmd: program, t: t}
	c.Env = append(c.Environ(), asBridge+"=1")
	c.lines = bufio.NewScanner(testkit.Must(c.StderrPipe()))
	if err := c.Start(); err != nil {
		t.Fatal(err)
	}
	watchdog := time.AfterFunc(patience, func() { _ = c.Process.Kill() })
	t.Cleanup(func() {
		watchdog.Stop()
		c.kill()
	})
	var listening struct{ Addr, Pin string }
	if err := json.Unmarshal([]byte(c.await("listening")), &listening); err != nil {
		t.Fatal(err)
	}
	c.url = listening.Addr
	c.pin = listening.Pin
	return c
}

func (c child) kill() {
	_ = c.Process.Kill()
	_ = c.Wait()
}

// await reads the log up to a line that holds text.
func (c child) await(text string) string {
	c.t.Helper()
	for c.lines.Scan() {
		c.t.Log(c.lines.Text())
		if strings.Contains(c.lines.Text(), text) {
			return c.lines.Text()
		}
	}
	c.t.Fatalf("the log ended without %q", text)
	return ""
}

func echoGame(t *testing.T) string {
	listener := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				_, _ = io.Copy(conn, conn)
				conn.Close()
			}()
		}
	}()
	return "--game=tcp://" + listener.Addr().String()
}

func startClient(t *testing.T, server child) child {
	return start(t, "client", "--listen=tcp://127.0.0.1:0", "--server="+server.url)
}

func (c child) join() net.Conn {
	network, address, _ := strings.Cut(c.url, "://")
	conn := testkit.Must(net.Dial(network, address))
	c.t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	wantEcho(c.t, conn)
	return conn
}

func wantEcho(t *testing.T, conn net.Conn) {
	t.Helper()
	got := make([]byte, testkit.Must(conn.Write([]byte("ping"))))
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != "ping" {
		t.Fatalf("the echo is %q, %v", got, err)
	}
}

func TestAKilledClientIsReportedAndDisturbsNoOther(t *testing.T) {
	t.Parallel()
	server := start(t, "server", "--listen=kcp2k://127.0.0.1:0", echoGame(t), "--reattach-window=4s")
	victim := startClient(t, server)
	other := startClient(t, server).join()
	victim.join()
	victim.kill()
	server.await("nothing came from the other bridge for 4s")
	wantEcho(t, other)
}

func TestAKilledServerIsReportedAndItsSuccessorTakesPlayers(t *testing.T) {
	t.Parallel()
	game := echoGame(t)
	server := start(t, "server", "--listen=kcp2k://127.0.0.1:0", game)
	client := startClient(t, server)
	conn := client.join()
	server.kill()
	start(t, "server", "--listen="+server.url, game)
	if rest, err := io.ReadAll(conn); err != nil || len(rest) > 0 {
		t.Errorf("the game's connection gave %q, %v; want its end", rest, err)
	}
	conn.Close()
	client.await("the server was restarted")
	client.join()
}

func TestSIGHUPReloadsTheFileUnlessItHasAMistake(t *testing.T) {
	t.Parallel()
	file := writeFile(t, "listen = 'kcp2k://127.0.0.1:0'")
	server := start(t, "server", "--config="+file, echoGame(t))
	client := startClient(t, server)
	conn := client.join()
	reload := func(line, answer string) {
		if err := os.WriteFile(file, []byte("listen = 'kcp2k://127.0.0.1:0'\n"+line), 0o600); err != nil {
			t.Fatal(err)
		}
		_ = server.Process.Signal(syscall.SIGHUP)
		server.await(answer)
	}
	reload("denny = ['127.0.0.1']", "the settings stay as they were")
	wantEcho(t, conn)
	reload("deny = ['127.0.0.1']", "reloaded")
	_, _ = io.ReadAll(conn)
	conn.Close()
	client.await("127.0.0.1 is not allowed")
	reload("", "reloaded")
	client.join()
}

func TestSIGTERMDrainsAndASecondSignalStops(t *testing.T) {
	t.Parallel()
	for _, hurry := range []bool{false, true} {
		server := start(t, "server", "--listen=kcp2k://127.0.0.1:0", echoGame(t), "--drain-timeout=1h")
		conn := startClient(t, server).join()
		_ = server.Process.Signal(syscall.SIGTERM)
		server.await("draining")
		wantEcho(t, conn)
		if hurry {
			_ = server.Process.Signal(syscall.SIGTERM)
			_, _ = io.ReadAll(conn)
		}
		conn.Close()
		if left := server.await("player left"); strings.Contains(left, `"cause":"shutdown"`) != hurry {
			t.Errorf("the player left thus: %s", left)
		}
		server.await("stopped")
		if err := server.Wait(); err != nil {
			t.Error(err)
		}
	}
}

func TestANewProcessTakesOverAndTheOldOneFinishesItsPlayers(t *testing.T) {
	t.Parallel()
	if !handover.Supported {
		t.Skip("handover needs Linux")
	}
	for _, link := range []string{"kcp2k", "quic"} {
		folder, game := t.TempDir(), echoGame(t)
		invite := filepath.Join(folder, "game.invite")
		flags := []string{"server", game, "--handover=" + filepath.Join(folder, "s"), "--invite-file=" + invite}
		old := start(t, append(flags, "--listen="+link+"://127.0.0.1:0")...)
		old.await("give players this invite")
		client := start(t, "client", invite)
		early := client.join()

		successor := start(t, append(flags, "--listen="+old.url)...)
		old.await("handed over")
		late := client.join()
		successor.await("player joined")
		wantEcho(t, early)
		early.Close()
		old.await("stopped")
		testkit.NoError(t, old.Wait())
		wantEcho(t, late)

		start(t, append(flags, "--listen="+old.url)...)
		successor.await("handed over")
		client.join()
		wantEcho(t, late)
	}
}

func TestAPlayerNeedsOnlyTheInviteBesideTheProgram(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	const token = "open, sesame"
	server := start(t, "server", "--listen=quic://127.0.0.1:0", echoGame(t),
		"--token-file="+testkit.File(t, "token", token), "--invite-file="+filepath.Join(folder, "game.invite"))
	if line := server.await("give players this invite"); strings.Contains(line, "sesame") {
		t.Errorf("the log has the token: %s", line)
	}
	program := exec.Command(filepath.Join(folder, "bridge"))
	// A file that this process wrote could stay open in the child of a parallel test, and Linux would then refuse to run it.
	testkit.NoError(t, exec.Command(testenv.Program(t, "cp"), testkit.Must(os.Executable()), program.Path).Run())
	program.Env = append(os.Environ(), "BRIDGE_LOG_FORMAT=json")
	words := bufio.NewReader(testkit.Must(program.StdoutPipe()))
	// The game's own port is taken on this machine, so the client finds another.
	client := startProgram(t, program)
	client.join()
	for _, want := range []string{"In your game, connect to " + strings.TrimPrefix(client.url, "tcp://"), "The server answers."} {
		if line, err := words.ReadString('\n'); !strings.HasPrefix(line, want) {
			t.Errorf("the player reads %q, %v; want %q", line, err, want)
		}
	}
}

func TestAClientWithAWrongServerSaysSoAtOnce(t *testing.T) {
	t.Parallel()
	silent := testkit.Own(t, testkit.Must(net.ListenPacket("udp", "127.0.0.1:0")))
	server := start(t, "server", "--listen=kcp2k://127.0.0.1:0", echoGame(t))
	start(t, "client", "--listen=udp://127.0.0.1:0", "--server="+server.url).await("the client's game speaks")
	start(t, "client", "--listen=tcp://127.0.0.1:0", "--server=kcp2k://"+silent.LocalAddr().String()).await("no answer came")
}

func TestTheSystemdUnitIsSound(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("systemd needs Linux")
	}
	const name = "tickdelta-bridge@.service"
	unit := strings.ReplaceAll(string(testkit.Must(os.ReadFile(name))), "/usr/local/bin/tickdelta-bridge", testkit.Must(os.Executable()))
	out, err := exec.Command(testenv.Program(t, "systemd-analyze"), "verify", testkit.File(t, name, unit)).CombinedOutput()
	if err != nil || strings.Contains(string(out), "tickdelta") {
		t.Errorf("%v: %s", err, out)
	}
}
