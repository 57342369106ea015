// Package websocket makes a [transport.Channel] of a WebSocket, which every
// browser has. It has a reliable lane only. Each message is one binary message
// of the WebSocket, so a page needs no framing of its own.
//
// Mount a [Handler] on the game's HTTP server, or let [Listen] run one. [Wrap]
// takes a connection that the game has accepted itself.
package websocket

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"time"

	ws "github.com/coder/websocket"

	"github.com/tickdelta/tickdelta/adapters/internal/framed"
	"github.com/tickdelta/tickdelta/internal/admit"
	"github.com/tickdelta/tickdelta/internal/printable"
)

// Config sets the limits of either end. The zero value works.
type Config struct {
	// MaxPeers caps a server's connections. Zero means 4,096.
	MaxPeers int
	// MaxPeersPerHost caps the connections from one IPv4 address or IPv6 /64. The address is
	// the request's RemoteAddr, so all players behind a reverse proxy count as one host.
	// Zero means 256.
	MaxPeersPerHost int
	// IdleTimeout ends a connection, or a handshake, when nothing has come from the peer for
	// this long. The channel sends pings, so a peer that is merely idle stays connected.
	// Zero means 10 s.
	IdleTimeout time.Duration
	// Origins lists the origins of the web pages that may connect, besides the server's own
	// host and port. An entry looks like "https://game.example", "*.game.example" or
	// "localhost:*", and a lone "*" allows all. A client that is not a browser sends no
	// origin, and is always allowed.
	Origins []string
	// Header is added to the request of Dial, for a token or a cookie.
	Header http.Header
}

func (c Config) checked() (Config, error) {
	if err := admit.CheckConfig(c.MaxPeers, c.MaxPeersPerHost, c.IdleTimeout); err != nil {
		return c, fmt.Errorf("websocket: %w", err)
	}
	c.IdleTimeout = cmp.Or(c.IdleTimeout, admit.DefaultIdleTimeout)
	return c, nil
}

// Dial connects to a URL such as "wss://game.example/play", and returns when the
// handshake is done. tlsConfig may be nil. It obeys HTTPS_PROXY, as package http does.
func Dial(ctx context.Context, rawURL string, tlsConfig *tls.Config, cfg Config) (*Channel, error) {
	cfg, err := cfg.checked()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, cfg.IdleTimeout)
	defer cancel()
	var raw net.Conn
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) { raw = got.Conn }})
	dialer := &net.Dialer{Control: framed.LimitSegments}
	client := &http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DialContext: dialer.DialContext, TLSClientConfig: tlsConfig}}
	defer client.CloseIdleConnections()

	s := newSocket(cfg.IdleTimeout)
	//nolint:bodyclose // the library does
	conn, response, err := ws.Dial(ctx, rawURL, &ws.DialOptions{HTTPClient: client, HTTPHeader: cfg.Header, OnPingReceived: s.pinged})
	if err != nil {
		return nil, fmt.Errorf("websocket: dial %s: %w", printable.Text(withoutSecrets(rawURL)), printable.Error(explain(err, response)))
	}
	return s.open(conn, raw, raw.RemoteAddr(), nil), nil
}

// withoutSecrets cuts off a password, and the query, where a page has to put its token.
func withoutSecrets(rawURL string) string {
	target, err := url.Parse(rawURL)
	if err != nil {
		return "a malformed URL"
	}
	return (&url.URL{Scheme: target.Scheme, Host: target.Host, Path: target.Path}).String()
}

// explain puts a server's refusal in its own words, and leaves out the URL that other errors repeat.
func explain(err error, response *http.Response) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	if response == nil || response.Body == nil || response.StatusCode < http.StatusBadRequest {
		return err
	}
	words, _ := io.ReadAll(io.LimitReader(response.Body, 300)) // the status alone will do
	return fmt.Errorf("the server refused with %s: %s", response.Status, strings.TrimSpace(string(words)))
}

// Wrap takes over a WebSocket that the game has accepted or dialled itself, and may have
// used before. It sets the read limit of conn. Of cfg it uses only IdleTimeout, so the game
// must check the origin and limit its peers itself. remote is the text that RemoteAddr
// reports, such as the request's RemoteAddr. From then on close the channel and not conn,
// even if the channel has ended by itself.
func Wrap(conn *ws.Conn, remote string, cfg Config) (*Channel, error) {
	cfg, err := cfg.checked()
	if err != nil {
		return nil, err
	}
	return newSocket(cfg.IdleTimeout).open(conn, nil, parseAddr(remote), nil), nil
}
