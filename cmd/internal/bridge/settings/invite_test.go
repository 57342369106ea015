package settings

import (
	"net"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/link"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

func invited(argument string) (bridge.ClientConfig, error) {
	c := Client{Invite: argument}
	testkit.Must(0, kong.ApplyDefaults(&c))
	if err := c.Load(); err != nil {
		return bridge.ClientConfig{}, err
	}
	return c.Resolve()
}

func TestAnInviteCarriesAllThatAClientNeeds(t *testing.T) {
	const token = `a "b",c=d%e$(f)`
	var s Server
	testkit.Must(kong.Must(&s).Parse([]string{
		"--listen=quic://:0", "--public-address=game.example", "--game=kcp://10.0.0.5:7777,tcp://10.0.0.5:7777",
		"--token-file=" + testkit.File(t, "token", token), "--max-message=70000",
		"--kcp-cipher=aes", "--kcp-key-file=" + testkit.File(t, "key", strings.Repeat("0f", 16)), "--kcp-mtu=1200",
	}))
	server := testkit.Must(s.Resolve())
	server.Certificate = testkit.Must(link.TemporaryCertificate())
	invite := s.Invite(server, &net.UDPAddr{IP: net.IPv4zero, Port: 7000})
	if text := invite.String(); !invite.Secret() || !regexp.MustCompile(`^[A-Za-z0-9:/.,=%-]+$`).MatchString(text) || strings.Contains(text, "10.0.0.5") {
		t.Errorf("the invite is %s", text)
	}
	t.Setenv(tokenVariable, "meant for another server")
	client := testkit.Must(invited(invite.String()))
	if client.Link.URL() != "quic://game.example:7000" || client.Token != token || client.Link.TLS.VerifyConnection == nil ||
		client.Games[0].URL() != "kcp://127.0.0.1:7777" || client.Games[1].URL() != "tcp://127.0.0.1:7777" ||
		client.Games[0].MaxMessage != 70000 || !reflect.DeepEqual(client.Games[0].KCP, server.Games[0].KCP) {
		t.Errorf("%s gives %+v", invite, client)
	}
}

func TestAnInviteReadsTheSameHoweverItWasSavedOrPasted(t *testing.T) {
	const text = "invite:kcp2k://game.example:7000,enet=2759,enet-checksum=true,end"
	want := testkit.Must(invited(text))
	arguments := []string{" " + text + "\r\n", "“" + text + "”", "`" + text + "`", "I" + text[1:30] + "\n\u200b" + text[30:]}
	for _, saved := range savedForms(testkit.Must(ReadInvite(text)).FileText()) {
		arguments = append(arguments, testkit.File(t, "game.invite", saved))
	}
	for _, argument := range arguments {
		if got, err := invited(argument); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: %+v, %v", argument, got, err)
		}
	}
	for cut := len(invitePrefix); cut < len(text); cut++ {
		if _, err := invited(text[:cut]); err == nil {
			t.Errorf("%q is taken for a whole invite", text[:cut])
		}
	}
}

func TestAnInviteNamesNoProgramFileOrListeningAddress(t *testing.T) {
	const start = "invite:quic://game.example:7000,udp=1,"
	for name := range fields(new(Client)) {
		_, err := ReadInvite(start + name + "=1,end")
		harmless := regexp.MustCompile(`^(pin|max-message|enet-checksum|kcp-(cipher|mtu|.*-shards))$`).MatchString(name)
		if (err == nil) != harmless {
			t.Errorf("%s: %v", name, err)
		}
	}
	for part, want := range map[string]string{
		"tcp=0.0.0.0:80":      "a port alone",
		"kcp-mtu=1,kcp-mtu=2": "twice",
		"pin=00":              "damaged",
		"token=a%1b":          "not printable",
		"token=" + strings.Repeat("a", maxSecret+1): "the most is",
		"token=%zz":                "damaged",
		"max-message=999999999999": "max-message",
	} {
		if _, err := invited(start + part + ",end"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", part, err, want)
		}
	}
}

func FuzzInvite(f *testing.F) {
	f.Add("quic://[2001:db8::1]:7000,kcp=1,tcp=1,kcp-cipher=xor,kcp-key=00,token=%20a")
	f.Fuzz(func(t *testing.T, middle string) {
		cfg, err := invited(invitePrefix + middle + inviteEnd)
		if err != nil {
			return
		}
		for _, g := range cfg.Games {
			if !strings.HasPrefix(g.Address, "127.0.0.1:") || cfg.Plugins != nil || cfg.Admin != "" {
				t.Errorf("%+v", cfg)
			}
		}
	})
}
