package websocket

import (
	"net"
	"net/http"
	"sync"

	"github.com/tickdelta/tickdelta/internal/admit"
)

// A lobby is never smaller than this, so that a small server can still tell newcomers that it is full.
const leastLobby, leastLobbyPerHost = 4096, 256

// lobby caps the connections of a Listener that are not upgraded yet, which its Handler cannot see.
type lobby struct {
	caps *admit.Caps
	// peers counts the refusals.
	peers *admit.Caps
	// waiting has a key for each net.Conn that holds a place.
	waiting sync.Map
}

func newLobby(cfg Config, peers *admit.Caps) *lobby {
	return &lobby{caps: admit.NewCaps(max(cfg.MaxPeers, leastLobby), max(cfg.MaxPeersPerHost, leastLobbyPerHost)), peers: peers}
}

// follow is an [http.Server.ConnState].
func (l *lobby) follow(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		l.enter(conn)
	case http.StateHijacked, http.StateClosed:
		l.leave(conn)
	case http.StateActive, http.StateIdle:
	}
}

func (l *lobby) enter(conn net.Conn) {
	reserved := l.caps.Reserve(ipOf(conn.RemoteAddr()))
	if !reserved {
		l.peers.CountRefusal()
		_ = conn.Close()
		return
	}
	l.waiting.Store(conn, nil)
}

func (l *lobby) leave(conn net.Conn) {
	_, held := l.waiting.LoadAndDelete(conn)
	if held {
		l.caps.Release(ipOf(conn.RemoteAddr()))
	}
}
