package websocket

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync"

	"github.com/tickdelta/tickdelta/adapters/internal/framed"
)

// maxHeaderBytes holds a browser's request with its cookies.
const maxHeaderBytes = 32 << 10

// Listener is a [Handler] with an HTTP server of its own, which accepts WebSockets on any
// path.
type Listener struct {
	*Handler
	server  *http.Server
	serving sync.WaitGroup
}

// Listen listens on a TCP address such as ":7777". If tlsConfig is nil it speaks plain
// ws://, which browsers forbid to a page that came over HTTPS.
func Listen(address string, tlsConfig *tls.Config, cfg Config) (*Listener, error) {
	handler, err := NewHandler(cfg)
	if err != nil {
		return nil, err
	}
	if tlsConfig != nil && len(tlsConfig.Certificates) == 0 && tlsConfig.GetCertificate == nil && tlsConfig.GetConfigForClient == nil {
		return nil, errors.New("websocket: the TLS configuration has no certificate")
	}
	options := net.ListenConfig{Control: framed.LimitSegments}
	options.SetMultipathTCP(false) // most kernels refuse the limit there
	socket, err := options.Listen(context.Background(), "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("websocket: %w", err)
	}
	if tlsConfig != nil {
		tlsConfig = tlsConfig.Clone()
		tlsConfig.NextProtos = []string{"http/1.1"} // an upgrade needs it
		socket = tls.NewListener(socket, tlsConfig)
	}
	local := socket.Addr()
	handler.local.Store(&local)
	l := &Listener{Handler: handler, server: &http.Server{
		Handler: handler, ReadTimeout: handler.timeout, WriteTimeout: handler.timeout,
		MaxHeaderBytes: maxHeaderBytes, ErrorLog: log.New(io.Discard, "", 0), ConnState: newLobby(cfg, handler.caps).follow,
	}}
	l.server.SetKeepAlivesEnabled(false)
	l.serving.Go(func() {
		// A socket that breaks ends the listener too.
		defer handler.Close()
		_ = l.server.Serve(socket)
	})
	return l, nil
}

// Close implements [transport.Listener].
func (l *Listener) Close() error {
	_ = l.server.Close() // fails only the second time
	l.serving.Wait()
	return nil
}
