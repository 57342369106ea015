package analyze

import (
	"net/netip"
	"slices"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/analyze/dissect"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
	"github.com/tickdelta/tickdelta/cmd/internal/capture"
)

const (
	// A game is busy in most beats for as long as it runs. Little else is, and a
	// download gains nothing by being fast.
	beat = 25 * time.Millisecond
	// firstEphemeral is where systems start to pick ports for clients.
	firstEphemeral = 32768
)

// flowKey has the lower of a conversation's two ends first.
type flowKey struct {
	transport capture.Transport
	ends      [2]netip.AddrPort
}

// keyOf also returns which end sent the packet.
func keyOf(p *capture.Packet) (key flowKey, sender int) {
	if p.Src.Compare(p.Dst) <= 0 {
		return flowKey{p.Transport, [2]netip.AddrPort{p.Src, p.Dst}}, 0
	}
	return flowKey{p.Transport, [2]netip.AddrPort{p.Dst, p.Src}}, 1
}

// flow is what the survey knows of one conversation. Its arrays have an entry for each end.
type flow struct {
	flowKey
	witness     dissect.Witness
	first, last time.Duration
	// packets and payload leave out TCP's bare acks, and wire does not.
	packets, payload [2]int64
	wire             int64
	dialled          [2]bool
	// resumed marks an end that spoke after a silence at which the bridge would take the flow for a query.
	resumed [2]bool
	// opener is the end that sent the first packet.
	opener   int
	beats    int64
	nextBeat time.Duration
	// nibbles counts the high halves of the packets' last bytes.
	nibbles [16]int64
}

func (f *flow) add(p *capture.Packet, sender int) {
	const tail = 32
	_, wire := p.Wire()
	if f.packets[0]+f.packets[1] <= queryPackets && p.Time-f.last >= bridge.DefaultQueryTimeout {
		f.resumed[sender] = true
	}
	f.last = p.Time
	f.wire += int64(wire)
	if p.Length == 0 {
		return
	}
	f.packets[sender]++
	f.payload[sender] += int64(p.Length)
	if p.Time >= f.nextBeat {
		f.beats++
		f.nextBeat = p.Time.Truncate(beat) + beat
	}
	for _, b := range p.Payload[max(len(p.Payload)/2, len(p.Payload)-tail):] {
		f.nibbles[b>>4]++
	}
}

// server returns the end that is the server, and whether that is more than a
// guess. began is the time of the capture's first packet.
func (f *flow) server(began time.Duration) (end int, sure bool) {
	if f.dialled[0] != f.dialled[1] {
		if f.dialled[0] {
			return 1, true
		}
		return 0, true
	}
	if f.signs(1, began) > f.signs(0, began) {
		return 1, false
	}
	return 0, false
}

// signs weighs what speaks for an end being the server. None of it is proof.
func (f *flow) signs(end int, began time.Duration) (weight int) {
	own, other := f.ends[end], f.ends[1-end]
	answered := f.opener != end
	for _, sign := range []struct {
		holds  bool
		weight int
	}{
		{own.Port() < firstEphemeral && other.Port() >= firstEphemeral, 12},
		{answered, 3},
		// The capture was running by then, so the first packet that it has was the first of all.
		{answered && f.first > began+time.Second, 6},
		{other.Addr().IsPrivate() && !own.Addr().IsPrivate(), 2},
		{f.payload[end] > f.payload[1-end], 2},
		{f.payload[end] > 3*f.payload[1-end], 4},
	} {
		if sign.holds {
			weight += sign.weight
		}
	}
	return weight
}

// noisy reports whether the bytes look encrypted, as those of a voice call beside the game do.
func (f *flow) noisy() bool {
	var total int64
	for _, n := range f.nibbles {
		total += n
	}
	const enough = 512
	return total >= enough && slices.Max(f.nibbles[:])*int64(len(f.nibbles)) < total*7/4
}

// score says how much the flow looks like a game that is served on one of its ends.
func (f *flow) score(end int) int64 {
	const plain, bulkSegment = 1000, 1200
	score := plain * f.beats
	protocol := f.witness.Protocol(f.transport)
	packets, payload := f.packets[0]+f.packets[1], f.payload[0]+f.payload[1]
	switch {
	case protocol.Game == tunnel.ENet, protocol.Game == tunnel.KCP, protocol.Inside != "":
		return 8 * score
	case f.ends[0].Addr().IsMulticast(), f.ends[1].Addr().IsMulticast(), housekeeping[f.ends[0].Port()], housekeeping[f.ends[1].Port()]:
		return 0
	case f.transport == capture.TCP && payload > bulkSegment*packets:
		score /= 8
	case f.transport == capture.TCP:
		score /= 2
	}
	if protocol.Cipher != "" || f.noisy() {
		score /= 8
	}
	if 50*min(f.packets[0], f.packets[1]) < packets {
		// Players talk back.
		score /= 2
	}
	if isWeb(f.ends[end].Port()) {
		score /= 8
	}
	return score
}

func isWeb(port uint16) bool { return port == 80 || port == 443 }

// housekeeping has the ports of what runs beside a game on most hosts.
var housekeeping = map[uint16]bool{
	22: true, 3389: true, 5900: true, // SSH, RDP, VNC
	53: true, 853: true, 5353: true, 5355: true, // DNS and its kin
	67: true, 68: true, 546: true, 547: true, 123: true, // DHCP, NTP
	137: true, 138: true, 139: true, 445: true, 1900: true, 2049: true, // NetBIOS, SMB, SSDP, NFS
	161: true, 514: true, 8125: true, // SNMP, syslog, StatsD
	3306: true, 5432: true, 6379: true, 11211: true, // MySQL, PostgreSQL, Redis, memcached
}
