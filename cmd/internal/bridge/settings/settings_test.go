package settings

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/alecthomas/kong"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/game"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

const sample = `# A comment.
listen = "kcp2k://:7000"
game = "enet://127.0.0.1:2759"
snapshots = [
  "channel=0,prefix=0401",
]
deny = ["192.0.2.7", "2001:db8::/32"]
max-players = 40
drain-timeout = "5m"
no-compression = true
`

func write(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func fromFile(path string) (bridge.ServerConfig, error) {
	s := Server{Common: Common{Config: Path(path)}}
	testkit.Must(0, kong.ApplyDefaults(&s))
	if err := s.Load(); err != nil {
		return bridge.ServerConfig{}, err
	}
	return s.Resolve()
}

func inUTF16(text string) string {
	b, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+text)))
	return string(b)
}

// savedForms returns a text as editors save it.
func savedForms(text string) map[string]string {
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	return map[string]string{
		"clean": text, "bom": "\ufeff" + text, "crlf": crlf, "bom and crlf": "\ufeff" + crlf,
		"cr": strings.ReplaceAll(text, "\n", "\r"), "utf-16": inUTF16(crlf), "no last newline": strings.TrimSpace(text), "blank lines": "\n" + text + "\n\n",
		"trailing spaces": strings.ReplaceAll(text, "\n", " \t\n"),
	}
}

func TestAFileReadsAsItsFlagsHoweverItWasSaved(t *testing.T) {
	var s Server
	if _, err := kong.Must(&s).Parse(strings.Fields(`--listen kcp2k://:7000 --game enet://127.0.0.1:2759 --snapshots channel=0,prefix=0401
		--deny 192.0.2.7,2001:db8::/32 --max-players 40 --drain-timeout 5m --no-compression`)); err != nil {
		t.Fatal(err)
	}
	want, err := s.Resolve()
	if err != nil || want.DrainTimeout != 5*time.Minute || want.QueryTimeout != bridge.DefaultQueryTimeout || len(want.Rules) != 1 || len(want.Access.Deny) != 2 {
		t.Fatalf("the flags give %+v, %v", want, err)
	}
	for name, text := range savedForms(sample) {
		if got, err := fromFile(write(t, t.TempDir(), "bridge.toml", text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %+v, %v", name, got, err)
		}
	}
}

func TestAVariableMayEndInTheRestOfACRLF(t *testing.T) {
	t.Setenv("BRIDGE_CONFIG", write(t, t.TempDir(), "bridge.toml", "max-players = 4")+"\r")
	t.Setenv("BRIDGE_INVITE", write(t, t.TempDir(), "game.invite", "invite:kcp2k://127.0.0.1:7000,udp=8303,end")+" \r")
	t.Setenv("BRIDGE_LOG_LEVEL", " warn\r")
	var c Client
	if err := c.Load(); err != nil || c.MaxPlayers != 4 || c.Server.HostPort != "127.0.0.1:7000" || c.LogLevel != "warn" {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestASpaceInsideAnAddressIsNamed(t *testing.T) {
	for _, typed := range []string{"udp:// 127.0.0.1:7777", "udp://127.0.0.1: 7777", "udp://game\u200b.example:7777", "udp://\u00a0game.example:7777"} {
		if err := new(Address).UnmarshalText([]byte(typed)); err == nil || !strings.Contains(err.Error(), "has a space or an invisible character") {
			t.Errorf("%+q: got %v", typed, err)
		}
	}
}

func TestAClientsFileIsKnownWithKeysInAnyCase(t *testing.T) {
	file, err := Open(write(t, t.TempDir(), "bridge.toml", "Listen = 'udp://127.0.0.1:8303'\nSERVER = 'kcp2k://127.0.0.1:7000'"))
	if err != nil || !file.ForClient() {
		t.Errorf("got %+v, %v", file, err)
	}
}

func TestEveryFlagIsAKeyOfTheSameName(t *testing.T) {
	for _, settings := range []any{new(Server), new(Client)} {
		keys := fields(settings)
		for _, flag := range kong.Must(settings).Model.Flags {
			if _, ok := keys[flag.Name]; !ok && flag.Name != "help" && flag.Name != "config" {
				t.Errorf("--%s has no key in the file", flag.Name)
			}
		}
	}
}

func TestAMistakeInAFileIsNamedWithItsLine(t *testing.T) {
	for line, want := range map[string]string{
		`max-player = 4`:                              `:3: no setting "max-player"; did you mean "max-players"?`,
		`max_per_address = 4`:                         `:3: no setting "max_per_address"; did you mean "max-per-address"?`,
		`token = "hunter2"`:                           `:3: no setting "token"; put it in a file`,
		`pin = []`:                                    `only bridge client has it`,
		`config = "other.toml"`:                       `:3: no setting "config"`,
		"[limits]\nmax-players = 4":                   `:3: no setting "limits"; the file has no [sections]`,
		`max-players = "4"`:                           `:3: max-players must be a whole number`,
		`no-compression = "yes"`:                      `:3: no-compression must be true or false`,
		`deny = "192.0.2.1"`:                          `:3: deny must be a list of strings`,
		`deny = ["example.com"]`:                      `:3: "example.com" is neither an IP address nor a network`,
		`idle-timeout = 30`:                           `"30" is not a duration with a unit`,
		`snapshots = ["chanel=0"]`:                    `:3: snapshots rule "chanel=0": no key "chanel"`,
		`admin = localhost:9000`:                      `:3: `,
		`game = "udp://127.0.0.1:1"`:                  `already defined`,
		"max-players\u00a0= 4":                        `:3: the line has a no-break space`,
		`admin = “:1”`:                                `:3: the line has a no-break space or a curly quote`,
		`max-players = 0`:                             `max-players is 0, outside 1 to`,
		`log-level = "loud"`:                          `log-level is "loud", not one of`,
		`admin = "9000"`:                              `admin: "9000" is not HOST:PORT`,
		`token-file = "absent"`:                       `token-file: open `,
		`token-file = ""`:                             `token-file: the file's name is empty`,
		`cert-file = "a.pem"`:                         `a certificate is only for quic://`,
		`length-width = 5`:                            `length-width is 5`,
		`max-memory = "512"`:                          `not a whole number of MB`,
		`max-memory = "1 MB"`:                         `at least 8MiB`,
		`length-skip = 2`:                             `needs a length-width`,
		`admin = "127.0.0.1:2"`:                       `would dial itself`,
		`player-address = "loopback"`:                 `needs the game at 127.0.0.1`,
		`player-address = "mine"`:                     `not one of auto, loopback`,
		`public-address = "a b"`:                      `must be HOST or HOST:PORT`,
		`length-offset = 2`:                           `need a length-width`,
		`enet-checksum = true`:                        `enet-checksum is only for enet://`,
		`kcp-cipher = "aes"`:                          `kcp- setting is only for kcp://`,
		`snapshots = ["size=1-"]`:                     `snapshots needs length-width`,
		"length-width = 2\nsnapshots = ['channel=1']": `channel of snapshots rule "channel=1" is only for enet://`,
		"length-width = 2\nsnapshots = ['size=1,plugin=./no-such']": `plugin: exec: `,
	} {
		_, err := fromFile(write(t, t.TempDir(), "bridge.toml", "listen = 'kcp2k://:1'\ngame = 'tcp://localhost:2'\n"+line))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v\nwant an error with %s", line, err, want)
		}
	}
}

func TestKCPSettingsAreChecked(t *testing.T) {
	for lines, want := range map[string]string{
		`kcp-cipher = "rot13"`:                         `no kcp-cipher "rot13"`,
		`kcp-cipher = "aes"`:                           "needs a key",
		`kcp-key-file = "short"`:                       "no kcp-cipher that would use it",
		"kcp-cipher = 'aes'\nkcp-key-file = 'short'":   "does not take a key of 2 bytes",
		"kcp-cipher = 'aes'\nkcp-key-file = 'phrase'":  "not pairs of hexadecimal digits",
		`kcp-data-shards = 10`:                         "go together",
		`kcp-nodelay = [1, 10]`:                        "takes four",
		`kcp-mtu = 1500`:                               "",
		`kcp-mtu = 1501`:                               "outside 128 to 1500",
		`snapshots = ["size=2000-"]`:                   "needs length-width",
		"kcp-cipher = 'sm4'\nkcp-key-file = 'sixteen'": "",
	} {
		dir := t.TempDir()
		write(t, dir, "short", "ab cd")
		write(t, dir, "phrase", "correct horse")
		write(t, dir, "sixteen", strings.Repeat("0F", 16))
		_, err := fromFile(write(t, dir, "bridge.toml", "listen = 'kcp2k://:1'\ngame = 'kcp://localhost:2'\n"+lines))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", lines, err, want)
		}
	}
}

func TestARuleNeverTakesAFullKCPSegment(t *testing.T) {
	cfg, err := fromFile(write(t, t.TempDir(), "bridge.toml", "listen = 'kcp2k://:1'\ngame = 'kcp://localhost:2'\nsnapshots = ['prefix=01']"))
	if err != nil || cfg.Rules[0].MaxSize != 1375 {
		t.Errorf("%+v, %v", cfg.Rules, err)
	}
}

func TestATokenComesFromAFileBesideTheSettingsOrFromTheEnvironment(t *testing.T) {
	dir := t.TempDir()
	const quic = "listen = 'quic://:1'\ngame = 'udp://localhost:2'\n"
	withFile := write(t, dir, "a.toml", quic+"token-file = 'token'")
	without := write(t, dir, "b.toml", quic)
	t.Setenv(tokenVariable, "from the environment")
	for name, text := range savedForms("s3cret\n") {
		write(t, dir, "token", text)
		if cfg, err := fromFile(withFile); err != nil || cfg.Token != "s3cret" {
			t.Errorf("%s: %q, %v", name, cfg.Token, err)
		}
	}
	if cfg, err := fromFile(without); err != nil || cfg.Token != "from the environment" {
		t.Errorf("%q, %v", cfg.Token, err)
	}
	for text, want := range map[string]string{
		" \n": "is empty", "# mine\ns3cret": "more than one line", "s3cr\xe9t": "not printable ASCII", strings.Repeat("x", 513): "the most is 512",
	} {
		write(t, dir, "token", text)
		if _, err := fromFile(withFile); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: %v, want %q", text, err, want)
		}
	}
	if _, err := fromFile(write(t, dir, "c.toml", sample)); err == nil || !strings.Contains(err.Error(), "in the clear") {
		t.Errorf("a token on kcp2k: %v", err)
	}
	t.Setenv(tokenVariable, "")
	if _, err := fromFile(without); err == nil || !strings.Contains(err.Error(), "BRIDGE_TOKEN is empty") {
		t.Errorf("an empty variable: %v", err)
	}
}

func TestSeveralGamesMayBeAFlagAVariableAListOrOneString(t *testing.T) {
	const tcp, udp = "tcp://127.0.0.1:2", "udp://127.0.0.1:2"
	var s Server
	testkit.Must(kong.Must(&s).Parse([]string{"--listen=kcp2k://:1", "--game=" + tcp + "," + udp}))
	want := testkit.Must(s.Resolve())
	if len(want.Games) != 2 {
		t.Fatalf("the flag gives %+v", want.Games)
	}
	for _, separator := range []string{",", "; "} {
		t.Run("variable with "+separator, func(t *testing.T) {
			t.Setenv("BRIDGE_GAME", tcp+separator+udp)
			got, err := fromFile(write(t, t.TempDir(), "bridge.toml", "listen = 'kcp2k://:1'"))
			if err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%+v, %v", got.Games, err)
			}
		})
	}
	for _, value := range []string{"['" + tcp + "', '" + udp + "']", "'" + tcp + ", " + udp + "'"} {
		got, err := fromFile(write(t, t.TempDir(), "bridge.toml", "listen = 'kcp2k://:1'\ngame = "+value))
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %+v, %v", value, got.Games, err)
		}
	}
	for value, problem := range map[string]string{
		"['" + udp + "', 'enet://127.0.0.1:2']": "one socket", "[]": "game is missing", "7": "SCHEME://HOST:PORT", "'udp://localhost:1'": "would dial itself",
	} {
		_, err := fromFile(write(t, t.TempDir(), "bridge.toml", "listen = 'kcp2k://:1'\ngame = "+value))
		if err == nil || !strings.Contains(err.Error(), problem) {
			t.Errorf("%s: %v, want %q", value, err, problem)
		}
	}
}

func TestFlagsWinOverVariablesAndThoseOverTheFile(t *testing.T) {
	t.Setenv("BRIDGE_CONFIG", write(t, t.TempDir(), "bridge.toml", sample))
	t.Setenv("BRIDGE_MAX_PLAYERS", "7")
	t.Setenv("BRIDGE_DRAIN_TIMEOUT", "1s")
	t.Setenv("BRIDGE_NO_COMPRESSION", "false")
	t.Setenv("BRIDGE_SNAPSHOTS", "channel=1,prefix=01; channel=2,prefix=02")
	var s Server
	testkit.Must(kong.Must(&s).Parse([]string{"--max-players=9"}))
	testkit.NoError(t, s.Load("max-players"))
	cfg := testkit.Must(s.Resolve())
	if cfg.Access.MaxPlayers != 9 || cfg.DrainTimeout != time.Second || cfg.NoCompression || len(cfg.Rules) != 2 || len(cfg.Access.Deny) != 2 {
		t.Errorf("%+v", cfg)
	}
	t.Setenv("BRIDGE_ALLOW", "")
	t.Setenv("BRIDGE_MAX_PLAYERS", "many")
	if err := s.Load(); err == nil || !strings.Contains(err.Error(), "BRIDGE_ALLOW: it is empty") || !strings.Contains(err.Error(), "BRIDGE_MAX_PLAYERS: ") {
		t.Errorf("two mistakes gave %v", err)
	}
}

// A game may accept only 127.0.0.1, which is where the first release connected from.
func TestPlayersShareTheBridgesAddressUnlessAskedOtherwise(t *testing.T) {
	auto := game.Shared
	if game.HasStandIns {
		auto = game.Loopback
	}
	for line, want := range map[string]game.Source{"": game.Shared, "player-address = 'auto'": auto} {
		cfg, err := fromFile(write(t, t.TempDir(), "bridge.toml", "listen = 'kcp2k://:1'\ngame = 'udp://127.0.0.1:2'\n"+line))
		if err != nil || cfg.Games[0].Source != want {
			t.Errorf("%q: got %+v, %v; want %s", line, cfg.Games, err, want)
		}
	}
}
