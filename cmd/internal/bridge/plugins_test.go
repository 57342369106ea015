package bridge_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/plugins"
)

// servePlugin, as its first argument, makes the test's program a plugin.
const servePlugin = "serve-plugin"

// counters is an encoder for a framed message of 32-bit numbers. It creates the file joined once it has joined one.
type counters struct{ joined string }

func (counters) Describe() plugins.Description {
	return plugins.Description{Name: "counters", Schema: testkit.Must(schema.New(schema.Type{Name: "counter", Fields: []schema.Field{{Name: "n", Kind: schema.Uint}}}))}
}

func (counters) Split(to *schema.Builder, snapshot []byte) error {
	kind, body, err := readFramed(bytes.NewReader(snapshot))
	if err != nil || kind != 'S' {
		return errors.New("not a state")
	}
	for id := range len(body) / 4 {
		to.Add(0, uint64(id), 0).Field(0).SetUint(uint64(binary.BigEndian.Uint32(body[4*id:])))
	}
	return nil
}

func (c counters) Join(dst []byte, fields schema.Snapshot) ([]byte, error) {
	var body []byte
	for e := range fields.All() {
		body = binary.BigEndian.AppendUint32(body, uint32(e.Field(0).Uint()))
	}
	return append(dst, framed('S', body)...), os.WriteFile(c.joined, nil, 0o600)
}

func counterState(tick uint32) (body []byte) {
	for id := range uint32(40) {
		body = binary.BigEndian.AppendUint32(body, tick*(id+1))
	}
	return body
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestARuleWithAPluginKeepsStatesExactAndInOrder(t *testing.T) {
	t.Parallel()
	self := testkit.Must(os.Executable())
	for name, clientHasIt := range map[string]bool{"at both ends": true, "at the server alone": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			joined, ended := filepath.Join(t.TempDir(), "joined"), make(chan uint32, 1)
			game := tcpGame(t, func(conn net.Conn) {
				tick := uint32(0)
				for end := time.Now().Add(patience); tick < 50 || clientHasIt && !exists(joined) && time.Now().Before(end); {
					tick++
					_, _ = conn.Write(framed('E', binary.BigEndian.AppendUint32(nil, tick)))
					_, _ = conn.Write(framed('S', counterState(tick)))
					time.Sleep(5 * time.Millisecond)
				}
				ended <- tick
			})
			rule := "--snapshots=prefix=53,plugin=" + self + ",plugin-arg=" + servePlugin + ",plugin-arg=" + joined + ".server"
			s := startServer(t, game, append([]string{rule}, framingFlags...)...)
			var flags []string
			if clientHasIt {
				flags = []string{"--plugin=" + self + "," + servePlugin + "," + joined}
			}
			c := startClient(t, "tcp", s.url, flags...)
			var event, state uint32
			for conn := dial(t, "tcp", c.Addr()); ; {
				kind, body, err := readFramed(conn)
				if errors.Is(err, io.EOF) {
					break
				} else if err != nil {
					t.Fatal(err)
				}
				if tick := binary.BigEndian.Uint32(body); kind == 'E' && tick == event+1 {
					event = tick
					continue
				}
				state = binary.BigEndian.Uint32(body)
				if !bytes.Equal(body, counterState(event)) {
					t.Fatalf("%c of tick %d follows event %d, or is changed", kind, state, event)
				}
			}
			if last := <-ended; event != last || state != last || exists(joined) != clientHasIt {
				t.Errorf("of %d ticks the last event is %d and the last state %d; the client's plugin ran: %v", last, event, state, exists(joined))
			}
			s.Close()
			if left := s.log.await(t, "player left"); strings.Contains(field(left, "plugin"), "counters") != clientHasIt {
				t.Errorf("the server's log is wrong about the plugin: %s", left)
			}
			if hinted := len(c.log.lines("give it with --plugin", "counters")) > 0; hinted == clientHasIt {
				t.Errorf("the client's log names the missing plugin: %v", hinted)
			}
		})
	}
}

func TestAPinnedPluginRunsOnlyWithItsHash(t *testing.T) {
	t.Parallel()
	self := testkit.Must(os.Executable())
	sum := sha256.Sum256(testkit.Must(os.ReadFile(self)))
	game, _ := udpEcho(t)
	rule := "--snapshots=prefix=53,plugin=" + self + ",plugin-arg=" + servePlugin + ",plugin-arg=" + filepath.Join(t.TempDir(), "joined") + ",plugin-sha256="
	startServer(t, game, rule+hex.EncodeToString(sum[:]))
	sum[0]++
	if s, err := bridge.NewServer(serverConfig(game, rule+hex.EncodeToString(sum[:])), slog.New(slog.DiscardHandler)); err == nil {
		s.Close()
		t.Error("a plugin with another hash has started")
	}
}
