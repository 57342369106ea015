package bridge

import (
	"log/slog"
	"math"
	"net"
	"sync"
	"sync/atomic"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/link"
	"github.com/tickdelta/tickdelta/transport"
)

// traffic is a session's bytes before and after, over all the channels that it has had.
type traffic struct {
	gameSent, gameReceived atomic.Uint64
	// messages counts both directions.
	messages atomic.Uint64

	mu      sync.Mutex
	channel transport.Channel
	// earlier is what the channels before this one carried, and reported what the metrics have been told.
	earlier, reported totals
}

type totals struct{ gameSent, gameReceived, linkSent, linkReceived uint64 }

func (t *traffic) follow(channel transport.Channel) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.earlier = t.now()
	t.channel = channel
}

func (t *traffic) remote() net.Addr {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.channel.RemoteAddr()
}

func (t *traffic) now() totals {
	sent, received := link.Bytes(t.channel)
	return totals{
		gameSent: t.gameSent.Load(), gameReceived: t.gameReceived.Load(),
		linkSent: t.earlier.linkSent + sent, linkReceived: t.earlier.linkReceived + received,
	}
}

// report brings the metrics up to date, and returns the session's totals.
func (t *traffic) report(m *meters) totals {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.now()
	m.gameBytes.WithLabelValues("sent").Add(float64(now.gameSent - t.reported.gameSent))
	m.gameBytes.WithLabelValues("received").Add(float64(now.gameReceived - t.reported.gameReceived))
	m.linkBytes.WithLabelValues("sent").Add(float64(now.linkSent - t.reported.linkSent))
	m.linkBytes.WithLabelValues("received").Add(float64(now.linkReceived - t.reported.linkReceived))
	t.reported = now
	return now
}

func (t totals) attrs() []any {
	return []any{saving("sent", t.gameSent, t.linkSent), saving("received", t.gameReceived, t.linkReceived)}
}

// saving has a ratio above 1 where the link cost more than the game's own bytes.
func saving(direction string, game, link uint64) slog.Attr {
	attrs := []any{"game_bytes", game, "link_bytes", link}
	if game > 0 {
		attrs = append(attrs, "ratio", math.Round(1000*float64(link)/float64(game))/1000)
	}
	return slog.Group(direction, attrs...)
}
