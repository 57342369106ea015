package bridge

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/game"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/link"
	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/plugins"
)

// junkInterval is how often ignored datagrams are summed up in the log.
const junkInterval = 2 * time.Second

var errShutdown = errors.New("the bridge is shutting down")

// node is what a Server and a Client share: the count of players, the
// operator's view of it, and the way to stop.
type node struct {
	settings atomic.Pointer[Config]
	log      *slog.Logger
	metrics  *meters
	admin    *admin
	hosts    hosts
	// pool is nil without Config.MaxMemory.
	pool *deltamw.MemoryPool
	// strangers logs what anyone can cause at will, so that nobody can flood the log.
	strangers throttle

	// alive ends when the node closes.
	alive    context.Context
	stop     context.CancelCauseFunc
	draining atomic.Bool
	// sessions counts the goroutines that serve players, and background the others.
	sessions, background sync.WaitGroup

	mu      sync.Mutex
	closed  bool
	players int
	byHost  map[netip.Prefix]int
	// emptied is closed while there is no player.
	emptied chan struct{}
}

// open starts all but the listener. Until it has returned, nothing else may be called.
func (n *node) open(cfg Config, programs []plugins.Program, adminSocket net.ListenConfig, log *slog.Logger) (err error) {
	n.settings.Store(&cfg)
	n.log = log
	n.metrics = newMeters()
	if cfg.MaxMemory > 0 {
		n.pool = deltamw.NewMemoryPool(cfg.MaxMemory)
		n.metrics.watchPool(n.pool)
	}
	n.byHost = map[netip.Prefix]int{}
	n.emptied = make(chan struct{})
	close(n.emptied)
	n.alive, n.stop = context.WithCancelCause(context.Background())
	if !cfg.NoCompression {
		n.hosts, err = startHosts(programs, log)
		if err != nil {
			return err
		}
	}
	if cfg.Admin != "" {
		n.admin, err = listenAdmin(adminSocket, cfg.Admin, n.metrics, func() bool { return !n.draining.Load() })
		if err != nil {
			n.hosts.close()
			return fmt.Errorf("admin listener: %w", err)
		}
	}
	return nil
}

// config returns the settings in force, which the caller must not change.
func (n *node) config() *Config { return n.settings.Load() }

// serve starts the goroutines of a listener.
func (n *node) serve(accept func(), ignored func() (uint64, error)) {
	n.background.Go(accept)
	n.background.Go(func() { n.reportJunk(ignored) })
}

func (n *node) serveAdmin() {
	if n.admin != nil {
		n.background.Go(n.admin.serve)
		n.log.Info("admin listening", "addr", n.AdminAddr().String())
	}
}

// AdminAddr returns the address of the admin listener, or nil.
func (n *node) AdminAddr() net.Addr {
	if n.admin == nil {
		return nil
	}
	return n.admin.listener.Addr()
}

// spawn runs a player's goroutine, unless the node has closed.
func (n *node) spawn(serve func()) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.closed {
		n.sessions.Go(serve)
	}
	return !n.closed
}

// seat takes a place for one player, until leave is called.
func (n *node) seat(remote net.Addr) (leave func(), err error) {
	addr := hostOf(remote)
	host := game.Host(addr)
	access := n.config().Access
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case n.draining.Load():
		return nil, refusal(link.RefusedDraining, "the bridge is shutting down and takes no new players")
	case n.players >= access.MaxPlayers:
		return nil, refusal(link.RefusedFull, "the bridge is full: max-players is %d", access.MaxPlayers)
	case n.byHost[host] >= access.limit(addr):
		return nil, refusal(link.RefusedPerAddress, "%v has reached max-per-address, %d", host, n.byHost[host])
	}
	n.count(host, 1)
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.count(host, -1)
	}, nil
}

func (n *node) count(host netip.Prefix, change int) {
	if n.players == 0 {
		n.emptied = make(chan struct{})
	}
	n.players += change
	n.metrics.players.Set(float64(n.players))
	n.byHost[host] += change
	if n.byHost[host] == 0 {
		delete(n.byHost, host)
	}
	if n.players == 0 {
		close(n.emptied)
	}
}

func (n *node) playing() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.players
}

func refusal(code, format string, args ...any) *link.RefusedError {
	return &link.RefusedError{Code: code, Reason: fmt.Sprintf(format, args...)}
}

func (n *node) noteRefusal(remote net.Addr, code string, reason error) {
	n.metrics.refused.WithLabelValues(code).Inc()
	n.warnSparingly(n.log, code, "player refused", "player", remote.String(), "cause", code, "reason", reason.Error())
}

// warnSparingly logs a line, unless there have been many of its topic.
func (n *node) warnSparingly(log *slog.Logger, topic, message string, attrs ...any) {
	ok, skipped := n.strangers.allow(topic, time.Now())
	if !ok {
		return
	}
	if skipped > 0 {
		log = log.With("not_logged", skipped)
	}
	log.Warn(message, attrs...)
}

func (n *node) reportJunk(ignored func() (uint64, error)) {
	ticker := time.NewTicker(junkInterval)
	defer ticker.Stop()
	var seen uint64
	for {
		select {
		case <-n.alive.Done():
			return
		case <-ticker.C:
		}
		if total, why := ignored(); total > seen {
			n.metrics.ignored.Add(float64(total - seen))
			n.log.Warn("ignored datagrams on the listening port", "count", total-seen, "reason", why.Error())
			seen = total
		}
	}
}

// Drain refuses new players, and waits until the present ones have left, the
// configured time has passed, or ctx ends. Close must follow.
func (n *node) Drain(ctx context.Context) {
	n.draining.Store(true)
	n.log.Info("draining", "players", n.playing(), "timeout", n.config().DrainTimeout.String())
	ctx, cancel := context.WithTimeout(ctx, n.config().DrainTimeout)
	defer cancel()
	n.awaitEmpty(ctx)
}

// awaitEmpty returns when the last player has left, or ctx has ended.
func (n *node) awaitEmpty(ctx context.Context) {
	n.mu.Lock()
	emptied := n.emptied
	n.mu.Unlock()
	select {
	case <-emptied:
	case <-ctx.Done():
	}
}

// close ends every session, and only then the listener that their goodbyes go through.
func (n *node) close(closeListener func()) {
	n.draining.Store(true)
	n.mu.Lock()
	n.closed = true
	n.mu.Unlock()
	n.stop(errShutdown)
	n.sessions.Wait()
	closeListener()
	n.hosts.close()
	if n.admin != nil {
		n.admin.close()
	}
	n.background.Wait()
}
