package main

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/cmd/internal/cli"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

// asBridge, set in the environment, makes the test's program the bridge.
const asBridge = "TEST_AS_BRIDGE"

func TestMain(m *testing.M) {
	if os.Getenv(asBridge) != "" {
		main()
	}
	os.Exit(m.Run())
}

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "bridge.toml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// runBriefly runs a command, which is interrupted as soon as it serves.
func runBriefly(args ...string) (code int, out, log string) {
	var stdout, stderr bytes.Buffer
	signals := make(chan os.Signal, 1)
	signals <- os.Interrupt
	code = run(args, process{out: &stdout, log: &stderr, signals: signals})
	return code, stdout.String(), stderr.String()
}

func TestExitCodesAndMessages(t *testing.T) {
	udp := testkit.Must(net.ListenPacket("udp", "127.0.0.1:0"))
	tcp := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer udp.Close()
	defer tcp.Close()
	elsewhere := silentAddress(t)
	busyUDP := udp.LocalAddr().String()
	busyTCP := tcp.Addr().String()
	game, link := "--game=udp://"+elsewhere, "--server=kcp2k://"+elsewhere
	const listen = "--listen=kcp2k://127.0.0.1:0"
	server := writeFile(t, "\ufefflisten = 'kcp2k://127.0.0.1:0'\r\ngame = 'enet://"+busyUDP+"'\r\nsnapshots = ['prefix=0401, channel=0']\r\nlog-format = 'json'\r\n")
	client := writeFile(t, "listen = 'udp://127.0.0.1:0'\nserver = 'kcp2k://"+busyUDP+"'\n")
	loop := writeFile(t, "listen = 'kcp2k://"+busyUDP+"'\ngame = 'udp://"+busyUDP+"'\n")
	misspelt := writeFile(t, "listen = 'kcp2k://127.0.0.1:0'\ngmae = 'udp://"+busyUDP+"'\n")

	for name, c := range map[string]struct {
		args     []string
		code     int
		out, log string
	}{
		"help":                 {[]string{"server", "--help"}, cli.ExitOK, "--snapshots=RULE", ""},
		"version":              {[]string{"--version"}, cli.ExitOK, "bridge ", ""},
		"no command":           {nil, cli.ExitUsage, "", "A player gives it an invite"},
		"misspelt flag":        {[]string{"server", "--lsten=x"}, cli.ExitUsage, "", `did you mean "--listen"`},
		"missing flag":         {[]string{"server", listen}, cli.ExitUsage, "", "game is missing"},
		"no scheme":            {[]string{"client", "--listen=127.0.0.1:1"}, cli.ExitUsage, "", "SCHEME://HOST:PORT"},
		"ends swapped":         {[]string{"client", listen, link}, cli.ExitUsage, "", "must be udp|tcp|kcp|enet"},
		"bad rule":             {[]string{"server", listen, game, "--snapshots", "prefix=4"}, cli.ExitUsage, "", "hexadecimal"},
		"empty token file":     {[]string{"server", "--listen=quic://127.0.0.1:0", game, "--token-file", ""}, cli.ExitUsage, "", "--token-file: the file's name is empty"},
		"empty config":         {[]string{"server", listen, game, "--config", ""}, cli.ExitUsage, "", "name is empty"},
		"empty allow":          {[]string{"server", listen, game, "--allow", ""}, cli.ExitUsage, "", "--allow names no address"},
		"allow":                {[]string{"server", listen, game, "--allow", "127.0.0.1"}, cli.ExitOK, "", "listening"},
		"two games":            {[]string{"server", listen, game + ",tcp://" + busyTCP}, cli.ExitOK, "", elsewhere + ",tcp://" + busyTCP},
		"client dials itself":  {[]string{"client", "--listen=udp://" + elsewhere, link}, cli.ExitUsage, "", "would dial itself"},
		"check a loop":         {[]string{"check", loop}, cli.ExitFailed, "", "would dial itself"},
		"invite in no folder":  {[]string{"server", listen, game, "--invite-file", server + "/a.invite"}, cli.ExitFailed, "", "invite-file: "},
		"negative number":      {[]string{"server", listen, "--game=tcp://" + busyTCP, "--length-width", "2", "--length-adjust", "-2"}, cli.ExitOK, "", "listening"},
		"quic without files":   {[]string{"server", "--listen=quic://127.0.0.1:0", game}, cli.ExitOK, "", "pin=sha256:"},
		"kcp2k port in use":    {[]string{"server", "--listen=kcp2k://" + busyUDP, game}, cli.ExitFailed, "", "cannot listen on kcp2k://" + busyUDP},
		"quic port in use":     {[]string{"server", "--listen=quic://" + busyUDP, game}, cli.ExitFailed, "", "cannot listen on quic://" + busyUDP},
		"udp port in use":      {[]string{"client", "--listen=udp://" + busyUDP, link}, cli.ExitFailed, "", "cannot listen on udp://" + busyUDP},
		"kcp port in use":      {[]string{"client", "--listen=kcp://" + busyUDP, link}, cli.ExitFailed, "", "cannot listen on kcp://" + busyUDP},
		"enet port in use":     {[]string{"client", "--listen=enet://" + busyUDP, link}, cli.ExitFailed, "", "cannot listen on enet://" + busyUDP},
		"tcp port in use":      {[]string{"client", "--listen=tcp://" + busyTCP, link}, cli.ExitFailed, "", "cannot listen on tcp://" + busyTCP},
		"admin port in use":    {[]string{"server", listen, game, "--admin=" + busyTCP}, cli.ExitFailed, "", "admin listener"},
		"file":                 {[]string{"server", "--config", server}, cli.ExitOK, "", `"game":"enet://`},
		"flag wins over file":  {[]string{"server", "--log-format=text", "-c", server}, cli.ExitOK, "", " game=enet://"},
		"client file":          {[]string{"client", "-c", client}, cli.ExitOK, "", "server=kcp2k://"},
		"misspelt setting":     {[]string{"server", "-c", misspelt}, cli.ExitUsage, "", `:2: no setting "gmae"; did you mean "game"?`},
		"check server":         {[]string{"check", server}, cli.ExitOK, "snapshots: channel=0,prefix=0401\n", ""},
		"check client":         {[]string{"check", client}, cli.ExitOK, "ok: a client", ""},
		"check misspelt":       {[]string{"check", misspelt}, cli.ExitFailed, "", `no setting "gmae"`},
		"check a missing file": {[]string{"check", server + ".absent"}, cli.ExitFailed, "", server + ".absent"},
	} {
		code, out, log := runBriefly(c.args...)
		if code != c.code || !strings.Contains(out, c.out) || !strings.Contains(log, c.log) || (out == "") != (c.out == "") {
			t.Errorf("%s: exit %d, want %d\nstdout: %s\nstderr: %s", name, code, c.code, out, log)
		}
	}
}

func TestAFilesControlCharactersNeverReachTheTerminal(t *testing.T) {
	plugin := testkit.Must(os.Executable())
	for path, want := range map[string]int{
		testkit.File(t, "a.invite", "invite:kcp2k://host\x1bc:7000,udp=1,end"):                                                                                                 cli.ExitFailed,
		writeFile(t, fmt.Sprintf("listen = 'kcp2k://:1'\ngame = 'udp://localhost:2'\nsnapshots = [%s]", `"prefix=01,plugin=`+filepath.ToSlash(plugin)+`,plugin-arg=\u001bc"`)): cli.ExitOK,
	} {
		code, out, log := runBriefly("check", path)
		if code != want || strings.Contains(out+log, "\x1b") || !strings.Contains(out+log, `\x1b`) {
			t.Errorf("exit %d, want %d\nstdout: %q\nstderr: %q", code, want, out, log)
		}
	}
}
