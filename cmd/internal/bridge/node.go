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

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/link"
	"github.com/tickdelta/tickdelta/plugins"
)

// junkInterval is how often ignored datagrams are summed up in the log.
const junkInterval = 2 * time.Second

var errShutdown = errors.New("the bridge is shutting down")

// node is what a Server and a Client share: the count of players, the
// operator's view of it, and the way to stop.
type node struct {
	cfg     Config
	log     *slog.Logger
	metrics *meters
	admin   *admin
	hosts   hosts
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
	// emptied gets a value when the last player leaves.
	emptied chan struct{}
}

// open starts all but the listener. Until it has returned, nothing else may be called.
func (n *node) open(cfg Config, programs []plugins.Program, log *slog.Logger) (err error) {
	n.cfg = cfg
	n.log = log
	n.metrics = newMeters()
	n.byHost = map[netip.Prefix]int{}
	n.emptied = make(chan struct{}, 1)
	if !cfg.NoCompression {
		n.hosts, err = startHosts(programs, log)
		if err != nil {
			return err
		}
	}
	if cfg.Admin != "" {
		n.admin, err = listenAdmin(cfg.Admin, n.metrics, func() bool { return !n.draining.Load() })
		if err != nil {
			n.hosts.close()
			return fmt.Errorf("admin listener: %w", err)
		}
	}
	n.alive, n.stop = context.WithCancelCause(context.Background())
	n.cfg.Game.Stopping = n.alive.Done()
	return nil
}

// serve starts the goroutines that need the listener.
func (n *node) serve(accept func(), ignored func() (uint64, error)) {
	n.background.Go(accept)
	n.background.Go(func() { n.reportJunk(ignored) })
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
	host := netip.PrefixFrom(addr, min(addr.BitLen(), 64)).Masked()
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case n.draining.Load():
		return nil, refusal(link.RefusedDraining, "the bridge is shutting down and takes no new players")
	case n.players >= n.cfg.Game.MaxPlayers:
		return nil, refusal(link.RefusedFull, "the bridge is full: max-players is %d", n.cfg.Game.MaxPlayers)
	case n.byHost[host] >= n.cfg.Access.limit(addr):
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
	n.players += change
	n.metrics.players.Set(float64(n.players))
	n.byHost[host] += change
	if n.byHost[host] == 0 {
		delete(n.byHost, host)
	}
	if n.players == 0 {
		raise(n.emptied)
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
	if ok, skipped := n.strangers.allow(code, time.Now()); ok {
		log := n.log
		if skipped > 0 {
			log = log.With("not_logged", skipped)
		}
		log.Warn("player refused", "player", remote.String(), "cause", code, "reason", reason.Error())
	}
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
	n.log.Info("draining", "players", n.playing(), "timeout", n.cfg.DrainTimeout.String())
	ctx, cancel := context.WithTimeout(ctx, n.cfg.DrainTimeout)
	defer cancel()
	for n.playing() > 0 && ctx.Err() == nil {
		select {
		case <-n.emptied:
		case <-ctx.Done():
		}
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
