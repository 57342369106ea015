package bridge

import (
	"context"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// adminTimeout keeps a stuck scraper from holding a connection for good.
const adminTimeout = 30 * time.Second

// admin is the HTTP listener for metrics, health and readiness. It changes nothing.
type admin struct {
	listener net.Listener
	server   *http.Server
}

func listenAdmin(socket net.ListenConfig, address string, m *meters, ready func() bool) (*admin, error) {
	listener, err := socket.Listen(context.Background(), "tcp", address)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !ready() {
			http.Error(w, "draining", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ready\n")
	})
	return &admin{listener: listener, server: &http.Server{Handler: mux, ReadTimeout: adminTimeout, WriteTimeout: adminTimeout}}, nil
}

// serve returns after close.
func (a *admin) serve() { _ = a.server.Serve(a.listener) }

func (a *admin) close() {
	_ = a.server.Close()
	_ = a.listener.Close() // in case it was never served
}
