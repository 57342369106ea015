package bridge_test

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os/exec"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

func port(addr net.Addr) string { return fmt.Sprint(addr.(*net.UDPAddr).Port) }

// reservePort binds a port below those that the system hands out, so that no other test is given it once it is closed.
func reservePort(t *testing.T) net.PacketConn {
	for range 100 {
		if socket, err := net.ListenPacket("udp", fmt.Sprint("127.0.0.1:", 10000+rand.IntN(10000))); err == nil {
			return socket
		}
	}
	t.Fatal("found no free port")
	return nil
}

// The game checks a digest of every state, and that at least half of them arrive.
// It runs apart from the other tests. If they starve the bridge, acks come late,
// which costs bytes and makes ENet's throttle drop the game's states.
func TestGodotPassesThroughAPair(t *testing.T) {
	script := testenv.Data(t, "games", "godot-arena.sh")
	testenv.Program(t, "godot3-server")
	for _, mode := range []string{"enet", "udp"} {
		for _, loss := range []float64{0, 0.05} {
			t.Run(fmt.Sprintf("%s/loss=%v", mode, loss), func(t *testing.T) {
				t.Parallel()
				reserved := reservePort(t)
				own := testkit.Must(netsim.NewUDPRelay(reserved.LocalAddr().String(), netsim.Config{}))
				defer own.Close()
				p := startPair(t, mode+"://"+own.Addr().String(), pairOptions{network: netsim.Config{Seed: 1, Loss: loss}})
				reserved.Close()
				// A busy machine delays the first acks, and a short match would not make up for that.
				measured, seconds := mode == "enet" && loss == 0, "4"
				if measured {
					seconds = "8"
				}
				out, err := exec.CommandContext(t.Context(), "bash", script, "-d", seconds, "-s", port(reserved.LocalAddr()), "-c", port(p.client.Addr())).CombinedOutput()
				if err != nil || !strings.Contains(string(out), "GODOT-ARENA OK") {
					t.Fatalf("%v\n%s", err, out)
				}
				link := p.network.Stats().Down
				ratio := float64(link.SentBytes) / float64(own.Stats().Down.SentBytes)
				t.Logf("%.3f of the game's bytes; %s", ratio, out)
				if measured && ratio > 0.08 || loss > 0 && link.Lost == 0 {
					t.Errorf("the link took %.3f of the game's bytes, and lost %d datagrams", ratio, link.Lost)
				}
			})
		}
	}
}
