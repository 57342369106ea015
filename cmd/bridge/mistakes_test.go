package main

import (
	"net"
	"os"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/cmd/internal/cli"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

func silentAddress(t *testing.T) string {
	return testkit.Own(t, testkit.Must(net.ListenPacket("udp", "127.0.0.1:0"))).LocalAddr().String()
}

func TestAnInviteReplacesOnlyAnInvite(t *testing.T) {
	game := "--game=udp://" + silentAddress(t)
	for content, replaced := range map[string]bool{
		"": true,
		"\ufeff# Of a later release.\r\n invite:kcp2k://game.example:7000,udp=1,new=1,end\r\n": true,
		"# The invite: see game.invite\nmax-players = 8\n":                                     false,
		"open, sesame":             false,
		strings.Repeat("x", 2<<20): false,
	} {
		path := testkit.File(t, "file", content)
		code, _, log := runBriefly("server", "--listen=kcp2k://127.0.0.1:0", game, "--invite-file="+path)
		kept := string(testkit.Must(os.ReadFile(path))) == content
		if kept == replaced || (code == cli.ExitOK) != replaced || strings.Contains(log, "holds something other than an invite") == replaced {
			t.Errorf("%.60q: exit %d, and the file is kept: %v\n%s", content, code, kept, log)
		}
	}
}

func TestAnArgumentInTheWrongPlaceIsShownTheRightOne(t *testing.T) {
	server := "kcp2k://" + silentAddress(t)
	settings := writeFile(t, "listen = 'udp://127.0.0.1:0'\nserver = '"+server+"'\n")
	invite := testkit.File(t, "game.txt", "# To play\ninvite:"+server+",udp=0,end\n")
	for _, c := range []struct {
		args []string
		want string
	}{
		{[]string{"client", settings}, "give it with --config"},
		{[]string{"client", server}, "give it with --server"},
		{[]string{"client", "--config", invite}, "is an invite, not a settings file"},
		{[]string{"check", invite}, "is an invite, not a settings file"},
	} {
		if code, _, log := runBriefly(c.args...); code == cli.ExitOK || !strings.Contains(log, c.want) {
			t.Errorf("%q: exit %d, and the log lacks %q:\n%s", c.args, code, c.want, log)
		}
	}
}
