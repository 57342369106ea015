package analyze

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/tickdelta/tickdelta/cmd/internal/analyze/dissect"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
)

// serverHost stands for an address that the capture cannot tell.
const serverHost = "SERVER"

func (a *Analysis) writeCommands() {
	protocol, game := a.game.protocol, a.game.address
	// Games often use the next few ports for queries and more servers.
	const portGap = 100
	link := game.Port() + portGap
	if link < portGap {
		link = game.Port() - portGap
	}
	// Both commands also work on one machine, for a first try.
	local := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), link+1)
	anywhere := "0.0.0.0"
	if game.Addr().Is6() {
		anywhere = "[::]"
	}
	games := fmt.Sprintf("%s://%v", protocol.Game, game)
	locals := fmt.Sprintf("%s://%v", protocol.Game, local)
	both := gameFlags(protocol)
	if a.twin != nil {
		second := a.twin.game
		games += fmt.Sprintf(",%s://%v", second.protocol.Game, second.address)
		locals += fmt.Sprintf(",%s://%v", second.protocol.Game, local)
		both = append(both, gameFlags(second.protocol)...)
	}
	server := []string{"bridge server", "--listen", fmt.Sprintf("kcp2k://%s:%d", anywhere, link), "--game", games}
	client := []string{"bridge client", "--listen", locals, "--server", fmt.Sprintf("kcp2k://%s:%d", serverHost, link)}
	if game.Addr().Is4() && game.Addr().IsLoopback() {
		// Many games let only a few players join from one address.
		server = append(server, "--player-address auto")
	}
	server = slices.Concat(server, both, framingFlags(protocol))
	client = append(client, both...)
	if a.game.needsSlowStarts() || a.twin != nil && a.twin.game.needsSlowStarts() {
		server = append(server, "--query-timeout 0s")
	}
	for _, o := range a.Offers {
		if o.Given {
			server = append(server, "--snapshots", o.Rule)
		}
	}
	a.ServerCommand = shellLine(server)
	a.ClientCommand = shellLine(client)
	a.Game.Local = local.String()
}

func (g *game) needsSlowStarts() bool {
	return g.pushesLate && g.protocol.Game == tunnel.UDP && !g.trace
}

// shellLine quotes the IPv6 addresses, whose brackets a shell would take for a pattern.
func shellLine(words []string) string {
	for i, word := range words {
		if strings.Contains(word, "[") {
			words[i] = `"` + word + `"`
		}
	}
	return strings.Join(words, " ")
}

// gameFlags are those that both ends need.
func gameFlags(p dissect.Protocol) (flags []string) {
	if p.ENetChecksum {
		flags = append(flags, "--enet-checksum")
	}
	if p.KCP.Sealed {
		flags = append(flags, "--kcp-cipher none")
	}
	if p.KCP.DataShards > 0 {
		flags = append(flags, fmt.Sprintf("--kcp-data-shards %d --kcp-parity-shards %d", p.KCP.DataShards, p.KCP.ParityShards))
	}
	if mtu := p.KCP.Settings().MTU; mtu != 0 {
		flags = append(flags, fmt.Sprint("--kcp-mtu ", mtu))
	}
	return flags
}

func framingFlags(p dissect.Protocol) (flags []string) {
	add := func(wanted bool, flag string) {
		if wanted {
			flags = append(flags, flag)
		}
	}
	f := p.Framing
	add(f.Width > 0, fmt.Sprint("--length-width ", f.Width))
	add(f.LittleEndian, "--length-order little")
	add(f.Offset != 0, fmt.Sprint("--length-offset ", f.Offset))
	add(f.Adjust != 0, fmt.Sprint("--length-adjust=", f.Adjust))
	add(p.Greeting != 0, fmt.Sprint("--length-skip ", p.Greeting))
	return flags
}
