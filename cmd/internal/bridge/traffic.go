package bridge

import (
	"log/slog"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/game"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/link"
)

// The sizes of an IP header.
const ipv4Header, ipv6Header = 20, 40

// traffic is what a session's link has carried, over all the channels that it
// has had, beside what the game would have sent without it.
type traffic struct {
	game                   game.Conn
	gameSent, gameReceived atomic.Uint64
	// messages counts both directions.
	messages atomic.Uint64

	mu      sync.Mutex
	channel link.Channel
	// ipHeader is that of the first channel, for the link and the game alike.
	ipHeader uint64
	// earlier is what the channels before this one carried, and reported what the metrics have been told.
	earlier  link.Traffic
	reported totals
	// The channel had received so many datagrams when they were last seen to grow.
	heard   uint64
	heardAt time.Time
}

type totals struct{ sent, received flow }

// flow is one direction.
type flow struct {
	// gameBytes is the game's messages alone, and linkBytes the link's UDP payload.
	gameBytes, linkBytes uint64
	// These count IP packets and their bytes: on the link, and had the game played directly.
	ipBytes, packets             uint64
	directIPBytes, directPackets uint64
}

func (t *traffic) follow(channel link.Channel) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.channel != nil:
		t.earlier = t.earlier.Plus(link.TrafficOf(t.channel))
	case hostOf(channel.RemoteAddr()).Is4():
		t.ipHeader = ipv4Header
	default:
		t.ipHeader = ipv6Header
	}
	t.channel = channel
	t.heardAt = time.Now()
}

func (t *traffic) remote() net.Addr {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.channel.RemoteAddr()
}

// silence returns for how long the other bridge has not been heard. It is as exact as its calls are frequent.
func (t *traffic) silence() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	if heard := link.TrafficOf(t.channel).Received.Datagrams; heard != t.heard {
		t.heard = heard
		t.heardAt = time.Now()
	}
	return time.Since(t.heardAt)
}

func (t *traffic) flowOf(gameBytes uint64, carried link.Volume, direct game.Volume) flow {
	return flow{
		gameBytes: gameBytes, linkBytes: carried.Bytes,
		ipBytes: carried.Bytes + carried.Datagrams*(game.UDPHeader+t.ipHeader), packets: carried.Datagrams,
		directIPBytes: direct.Bytes + direct.Packets*t.ipHeader, directPackets: direct.Packets,
	}
}

// report brings the metrics up to date, and returns the session's totals.
func (t *traffic) report(m *meters) totals {
	t.mu.Lock()
	defer t.mu.Unlock()
	carried := t.earlier.Plus(link.TrafficOf(t.channel))
	direct := t.game.Wire()
	now := totals{
		sent:     t.flowOf(t.gameSent.Load(), carried.Sent, direct.FromGame),
		received: t.flowOf(t.gameReceived.Load(), carried.Received, direct.ToGame),
	}
	m.addFlow("sent", t.reported.sent, now.sent)
	m.addFlow("received", t.reported.received, now.received)
	t.reported = now
	return now
}

func (t totals) attrs() []any { return []any{t.sent.attr("sent"), t.received.attr("received")} }

// attr has a ratio above 1 where the link cost more than direct play.
func (f flow) attr(direction string) slog.Attr {
	var attrs []any
	if f.directIPBytes > 0 {
		attrs = append(attrs, "ratio", math.Round(1000*float64(f.ipBytes)/float64(f.directIPBytes))/1000)
	}
	return slog.Group(direction, append(attrs,
		"ip_bytes", f.ipBytes, "direct_ip_bytes", f.directIPBytes, "packets", f.packets, "direct_packets", f.directPackets,
		"game_bytes", f.gameBytes, "link_bytes", f.linkBytes)...)
}
