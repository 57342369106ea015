package webtransport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	quicgo "github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	wt "github.com/quic-go/webtransport-go"

	"github.com/tickdelta/tickdelta/adapters/internal/origin"
	"github.com/tickdelta/tickdelta/internal/admit"
	"github.com/tickdelta/tickdelta/transport"
)

// maxHeaderBytes holds a request with a long token in its URL.
const maxHeaderBytes = 16 << 10

var errFull = errors.New("the server is full")

// ListenerStats counts a listener's peers and those it has turned away.
type ListenerStats struct {
	// Peers is the number of connections and handshakes.
	Peers int
	// Refused counts handshakes that met a cap or a full backlog.
	Refused uint64
	// Malformed counts the requests that did not ask for a session, or that asked for a
	// second session on one connection.
	Malformed uint64
	// Expired counts the connections that did not open a session and its stream within
	// Config.IdleTimeout.
	Expired uint64
	// Unauthorized counts the requests that Config.Authorize has refused.
	Unauthorized uint64
	// Foreign counts the requests of pages that Config.Origins does not allow.
	Foreign uint64
	// LastForeign describes the latest of those requests, with its origin. It is nil before the first.
	LastForeign error
}

// Listener is a [transport.Listener] that accepts sessions on any path. Each client must
// first prove that it owns its address, so that packets with forged addresses use up none of
// Config.MaxPeers.
type Listener struct {
	cfg      Config
	endpoint *quicgo.Transport
	server   *wt.Server
	origins  *origin.Guard
	caps     *admit.Caps
	queue    *admit.Queue[transport.Channel]
	workers  sync.WaitGroup

	malformed, expired, unauthorized atomic.Uint64
}

// visitor is a connection, as its requests find it in their context.
type visitor struct {
	link       link
	deadline   *time.Timer // ends the connection unless it becomes a channel
	hasSession atomic.Bool
}

type visitorKey struct{}

// Listen listens on a UDP address such as ":4433".
func Listen(address string, tlsConfig *tls.Config, cfg Config) (*Listener, error) {
	cfg, err := cfg.checked()
	if err != nil {
		return nil, err
	}
	if tlsConfig == nil || len(tlsConfig.Certificates) == 0 && tlsConfig.GetCertificate == nil && tlsConfig.GetConfigForClient == nil {
		return nil, errors.New("webtransport: the TLS configuration has no certificate")
	}
	origins, err := origin.NewGuard(cfg.Origins)
	if err != nil {
		return nil, fmt.Errorf("webtransport: %w", err)
	}
	socket, err := net.ListenPacket("udp", address)
	if err != nil {
		return nil, fmt.Errorf("webtransport: %w", err)
	}
	caps := admit.NewCaps(cfg.MaxPeers, cfg.MaxPeersPerHost)
	l := &Listener{cfg: cfg, origins: origins, caps: caps, queue: admit.NewQueue[transport.Channel](caps)}
	l.endpoint = &quicgo.Transport{Conn: socket, VerifySourceAddress: func(net.Addr) bool { return true }, ConnContext: l.reserve}
	l.server = &wt.Server{
		H3:          &http3.Server{Handler: http.HandlerFunc(l.serve), ConnContext: l.welcome, MaxHeaderBytes: maxHeaderBytes},
		CheckOrigin: func(*http.Request) bool { return true }, // serve has done it
	}
	inner, err := l.endpoint.Listen(http3.ConfigureTLSConfig(tlsConfig), cfg.quic())
	if err != nil {
		closeEndpoint(l.endpoint)
		return nil, fmt.Errorf("webtransport: %w", err)
	}
	l.workers.Go(func() { l.acceptConnections(inner) })
	return l, nil
}

func (l *Listener) acceptConnections(inner *quicgo.Listener) {
	// A socket that breaks ends the listener too.
	defer l.queue.Close(transport.Channel.Close)
	for {
		conn, err := inner.Accept(context.Background())
		if err != nil {
			return
		}
		l.workers.Go(func() {
			defer link{conn: conn}.close()
			_ = l.server.ServeQUICConn(conn) // the connection has ended either way
		})
	}
}

// reserve holds a place until ctx ends, with the handshake or the connection.
func (l *Listener) reserve(ctx context.Context, client *quicgo.ClientInfo) (context.Context, error) {
	reserved := l.caps.ReserveUntil(ctx, client.RemoteAddr.(*net.UDPAddr).AddrPort().Addr())
	if !reserved {
		return nil, errFull
	}
	return ctx, nil
}

// welcome sets a connection its deadline. Keep-alives would hold its place for good.
func (l *Listener) welcome(ctx context.Context, conn *quicgo.Conn) context.Context {
	v := &visitor{link: link{conn: conn}}
	v.deadline = time.AfterFunc(l.cfg.IdleTimeout, func() {
		l.expired.Add(1)
		_ = conn.CloseWithError(quicgo.ApplicationErrorCode(http3.ErrCodeRequestIncomplete), "no session with a bidirectional stream was opened in time")
	})
	context.AfterFunc(conn.Context(), func() { v.deadline.Stop() })
	return context.WithValue(ctx, visitorKey{}, v)
}

func (l *Listener) serve(w http.ResponseWriter, r *http.Request) {
	v := r.Context().Value(visitorKey{}).(*visitor)
	if err := l.origins.Check(r); err != nil {
		http.Error(w, err.Error(), http.StatusForbidden)
		return
	}
	if l.cfg.Authorize != nil && l.cfg.Authorize(r) != nil {
		l.unauthorized.Add(1)
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	session, err := l.upgrade(v, w, r)
	if err != nil {
		l.malformed.Add(1)
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	context.AfterFunc(session.Context(), v.link.close)
	// Its stream also shows that the client has the response, before which a browser drops datagrams.
	stream, err := session.AcceptStream(session.Context())
	if err != nil {
		return
	}
	v.deadline.Stop()
	c := newChannel(v.link, session, stream, l.cfg.IdleTimeout, r.Clone(context.WithoutCancel(r.Context())))
	queued := l.queue.Offer(c)
	if !queued {
		_ = session.CloseWithError(http.StatusServiceUnavailable, errFull.Error())
		_ = c.Close()
		return
	}
	context.AfterFunc(v.link.conn.Context(), func() { l.queue.Forget(c) })
}

// upgrade allows one session, since the caps count connections.
func (l *Listener) upgrade(v *visitor, w http.ResponseWriter, r *http.Request) (*wt.Session, error) {
	second := v.hasSession.Swap(true)
	if second {
		return nil, errors.New("each session needs a connection of its own")
	}
	return l.server.Upgrade(w, r)
}

// Accept implements [transport.Listener]. The channel is a [*Channel].
func (l *Listener) Accept(ctx context.Context) (transport.Channel, error) { return l.queue.Accept(ctx) }

// Addr implements [transport.Listener].
func (l *Listener) Addr() net.Addr { return l.endpoint.Conn.LocalAddr() }

// Stats returns the counters.
func (l *Listener) Stats() ListenerStats {
	stats := ListenerStats{Malformed: l.malformed.Load(), Expired: l.expired.Load(), Unauthorized: l.unauthorized.Load()}
	stats.Peers, stats.Refused = l.caps.Counts()
	stats.Foreign, stats.LastForeign = l.origins.Refusals()
	return stats
}

// Close implements [transport.Listener].
func (l *Listener) Close() error {
	l.queue.Close(transport.Channel.Close)
	_ = l.server.Close() // it has no socket that could fail to close
	closeEndpoint(l.endpoint)
	l.workers.Wait()
	return nil
}
