package websocket

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	ws "github.com/coder/websocket"

	"github.com/tickdelta/tickdelta/adapters/internal/origin"
	"github.com/tickdelta/tickdelta/internal/admit"
	"github.com/tickdelta/tickdelta/transport"
)

const fullText = "the server is full"

// ListenerStats counts a server's peers and those it has turned away.
type ListenerStats struct {
	// Peers is the number of connections.
	Peers int
	// Refused counts connections and requests that met a cap or a full backlog.
	Refused uint64
	// Malformed counts requests that were not a WebSocket handshake.
	Malformed uint64
	// Foreign counts the requests of pages that Config.Origins does not allow.
	Foreign uint64
	// LastForeign describes the latest of those requests, with its origin. It is nil before the first.
	LastForeign error
}

// Handler is an [http.Handler] that upgrades each request, and a
// [transport.Listener] that yields the channels. To authenticate players, put
// middleware in front of it.
type Handler struct {
	timeout   time.Duration
	origins   *origin.Guard
	caps      *admit.Caps
	queue     *admit.Queue[transport.Channel]
	local     atomic.Pointer[net.Addr]
	closed    atomic.Bool
	malformed atomic.Uint64
}

// NewHandler returns a handler to mount on an HTTP server.
func NewHandler(cfg Config) (*Handler, error) {
	cfg, err := cfg.checked()
	if err != nil {
		return nil, err
	}
	origins, err := origin.NewGuard(cfg.Origins)
	if err != nil {
		return nil, fmt.Errorf("websocket: %w", err)
	}
	caps := admit.NewCaps(cfg.MaxPeers, cfg.MaxPeersPerHost)
	return &Handler{timeout: cfg.IdleTimeout, origins: origins, caps: caps, queue: admit.NewQueue[transport.Channel](caps)}, nil
}

// ServeHTTP upgrades the request, queues the channel for Accept, and returns. It answers
// with status 403 if Config.Origins does not allow the page, and with 503 if the handler is
// full or closed.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if local, ok := r.Context().Value(http.LocalAddrContextKey).(net.Addr); ok {
		h.local.CompareAndSwap(nil, &local)
	}
	if h.closed.Load() {
		http.Error(w, "the server has closed", http.StatusServiceUnavailable)
		return
	}
	if err := h.origins.Check(r); err != nil {
		http.Error(w, err.Error(), http.StatusForbidden)
		return
	}
	remote := parseAddr(r.RemoteAddr)
	ip := ipOf(remote)
	reserved := h.caps.Reserve(ip)
	if !reserved {
		http.Error(w, fullText, http.StatusServiceUnavailable)
		return
	}
	s := newSocket(h.timeout)
	taker := &connTaker{ResponseWriter: w}
	const originIsChecked = true
	conn, err := ws.Accept(taker, r, &ws.AcceptOptions{InsecureSkipVerify: originIsChecked, OnPingReceived: s.pinged})
	if err != nil { // Accept has answered
		h.caps.Release(ip)
		h.malformed.Add(1)
		return
	}
	c := s.open(conn, taker.conn, remote, r.Clone(context.WithoutCancel(r.Context())))
	queued := h.queue.Offer(c)
	context.AfterFunc(s.life, func() {
		h.queue.Forget(c)
		h.caps.Release(ip)
	})
	if !queued {
		_ = conn.Close(ws.StatusTryAgainLater, fullText)
		_ = c.Close()
	}
}

// connTaker notes the connection that the library takes from the HTTP server.
type connTaker struct {
	http.ResponseWriter
	conn net.Conn
}

func (t *connTaker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	// Gin holds the response's header back until it is told. The library does
	// that for a writer that it can see.
	if gin, ok := t.ResponseWriter.(interface{ WriteHeaderNow() }); ok {
		gin.WriteHeaderNow()
	}
	conn, buffers, err := http.NewResponseController(t.ResponseWriter).Hijack()
	t.conn = conn
	return conn, buffers, err
}

// Accept implements [transport.Listener]. The channel is a [*Channel].
func (h *Handler) Accept(ctx context.Context) (transport.Channel, error) { return h.queue.Accept(ctx) }

// Addr implements [transport.Listener]. A handler learns its server's address from the first
// request, and reports an empty address until then.
func (h *Handler) Addr() net.Addr {
	if local := h.local.Load(); local != nil {
		return *local
	}
	return textAddr("")
}

// Stats returns the counters.
func (h *Handler) Stats() ListenerStats {
	stats := ListenerStats{Malformed: h.malformed.Load()}
	stats.Peers, stats.Refused = h.caps.Counts()
	stats.Foreign, stats.LastForeign = h.origins.Refusals()
	return stats
}

// Close implements [transport.Listener]. An HTTP server's own Close and Shutdown
// leave upgraded connections open, so call this too.
func (h *Handler) Close() error {
	h.closed.Store(true)
	h.queue.Close(transport.Channel.Close)
	return nil
}
