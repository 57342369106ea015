package main

import (
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/cmd/internal/cli"
)

func TestWhatStartedTheFirstReleaseStillStarts(t *testing.T) {
	peer := silentAddress(t)
	server := "server --listen=kcp2k://127.0.0.1:0 --game=kcp://" + peer
	client := "client --listen=kcp://127.0.0.1:0 --server=kcp2k://" + peer
	mixedCase := writeFile(t, "Log-Format = 'text'\nlog-format = 'json'\n")
	for _, c := range []struct{ command, flags, logged string }{
		{server, "--log-format=text --log-format=json", `"msg":"--log-format is given more than once`},
		{client, "--log-format=text --log-format=json", `"msg":"--log-format is given more than once`},
		{server, "--game=kcp://" + peer, "game=kcp://" + peer + " "},
		{server, "--game=udp://" + peer, "game=udp://" + peer + " "},
		{server, "--game=udp://" + peer, "only its last value counts; to give several, put commas between them"},
		{client, "--listen=tcp://127.0.0.1:0", "--listen is given more than once"},
		{server, "--kcp-mtu=1500", "use udp://"},
		{client, "--kcp-mtu=1473", "use udp://"},
		{server, "--config=" + mixedCase, `"level":"WARN"`},
	} {
		code, _, log := runBriefly(append(strings.Fields(c.command), strings.Fields(c.flags)...)...)
		if code != cli.ExitOK || !strings.Contains(strings.ReplaceAll(log, "\n", " "), c.logged) {
			t.Errorf("%s %s: exit %d, and the log lacks %s:\n%s", c.command, c.flags, code, c.logged, log)
		}
	}
}

func TestCheckPassesWithAWarningOnStandardError(t *testing.T) {
	code, out, log := runBriefly("check", writeFile(t, "listen = 'kcp2k://127.0.0.1:0'\ngame = 'kcp://127.0.0.1:2'\nkcp-mtu = 1500\n"))
	if code != cli.ExitOK || !strings.HasPrefix(out, "ok: ") || !strings.HasPrefix(log, "bridge: warning: kcp-mtu is 1500") {
		t.Errorf("exit %d\nstdout: %s\nstderr: %s", code, out, log)
	}
}
