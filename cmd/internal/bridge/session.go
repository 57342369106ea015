package bridge

import (
	"cmp"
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
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/transport"
)

const (
	// watchInterval is how often a session looks at its idleness and updates the metrics.
	watchInterval = 500 * time.Millisecond
	// drainIdle takes the place of the idle timeout in a drain, which would
	// otherwise wait for players who have long gone.
	drainIdle = 5 * time.Second
	// A session that ends waits so long for the other end to take the next of
	// its last messages, unless the bridge is shutting down.
	goodbyeWait  = time.Minute
	shutdownWait = 2 * time.Second
)

// Why a session ended, as the log and the metrics have it.
const (
	causeGame     = "game"      // the game on this side ended it in good order
	causeGameLost = "game_lost" // it broke off, or sent what cannot be carried
	causePeer     = "peer"      // the other bridge ended it, and gave its reason
	causeLink     = "link_lost"
	causeDenied   = "denied"
	causeIdle     = "idle"
	causeQuery    = "query" // it was a server browser's
	causeShutdown = "shutdown"
)

// ending is why a session ended.
type ending struct {
	cause  string
	reason error
	// data is ENet's disconnect data.
	data uint32
	// byPeer says that the other bridge has ended the session, and so needs no goodbye.
	byPeer bool
}

// session carries one player's traffic between a game connection and a link. It is the same at both ends.
type session struct {
	node     *node
	log      *slog.Logger
	game     game.Conn
	protocol tunnel.Game
	conn     *deltamw.Conn
	// muxed is the present channel, if hasMux.
	muxed             atomic.Pointer[link.Muxed]
	hasMux, mayGoBare bool
	// attaching keeps conn, muxed and traffic on the same channel.
	attaching sync.Mutex
	// screen, which only a server sets, says whether the link's address is still allowed.
	screen func(net.Addr) error
	// host is the link's address as last logged. It belongs to watch.
	host netip.Addr

	// Only a client sets queryTimeout, and onQuery, which hears that the session has ended as a query.
	queryTimeout time.Duration
	onQuery      func()
	// pluginInUse names the plugins that both ends have agreed on. It belongs to watch.
	pluginInUse string

	outflow  *outflow
	plugins  pluginStreams
	traffic  traffic
	hasRules bool

	// over ends with the first call of end, which sets ending.
	over    context.Context
	stop    context.CancelFunc
	endOnce sync.Once
	ending  ending
	// halves counts the directions of a TCP connection that are done.
	halves atomic.Int32

	// delivering guards the way to the game, which a plugin's snapshots share with the link's messages.
	delivering sync.Mutex
	unpacker   *tunnel.Unpacker
	writeDone  bool
	counted    tunnel.Stats
}

// terms is what one end brings to a session.
type terms struct {
	game    game.Config
	welcome link.Welcome
	codecs  deltamw.Config
	// rules is the server's alone. plugins has an entry for each of them, at both ends.
	rules   []tunnel.Rule
	plugins hosts
}

// newSession starts deltamw on a channel that has been greeted. If it fails, the caller closes both connections.
func (n *node) newSession(gameConn game.Conn, channel link.Channel, t terms, log *slog.Logger) (*session, error) {
	shared := tunnel.Terms{Game: t.game.Game, Headers: t.welcome.Headers}
	s := &session{
		node: n, log: log, game: gameConn, protocol: t.game.Game, traffic: traffic{game: gameConn},
		unpacker: tunnel.NewUnpacker(shared), hasRules: len(t.rules) > 0,
		hasMux: t.welcome.Mux, mayGoBare: t.welcome.Mux && tunnel.MayGoBare(t.game.Game, t.rules),
	}
	s.over, s.stop = context.WithCancel(context.Background())
	s.outflow = newOutflow(tunnel.NewPacker(shared, t.rules), s.submitBurst)
	config := t.plugins.configure(n.config().protocol(t.game, t.codecs))
	config.Pool = n.pool
	if s.log.Enabled(n.alive, slog.LevelDebug) {
		config.OnEvent = deltamw.LogEvents(s.log)
	}
	var err error
	s.conn, err = deltamw.Wrap(s.prepare(channel), config)
	if err != nil {
		return nil, err
	}
	s.plugins = t.plugins.streams(s.conn)
	s.traffic.follow(channel)
	return s, nil
}

// prepare returns the channel that deltamw is to run on.
func (s *session) prepare(channel link.Channel) transport.Channel {
	if !s.hasMux {
		return channel
	}
	muxed := link.WithMux(channel, link.MuxConfig(s.node.config().Link.Transport, channel.Limits(), s.mayGoBare), s.deliverBare)
	s.muxed.Store(muxed)
	return muxed
}

// attach moves the session to a new channel, which it closes if it cannot.
func (s *session) attach(channel link.Channel) error {
	s.attaching.Lock()
	defer s.attaching.Unlock()
	if err := s.conn.Reattach(s.prepare(channel)); err != nil {
		_ = channel.Close()
		return err
	}
	s.traffic.follow(channel)
	s.node.metrics.reattached.Inc()
	return nil
}

// end ends the session, unless it has a reason already.
func (s *session) end(e ending) {
	s.endOnce.Do(func() {
		s.ending = e
		s.stop()
	})
}

// run returns when the session has ended and both its connections are closed.
func (s *session) run() {
	began := time.Now()
	defer s.node.metrics.protocol.Add(s.conn)()
	var pumps sync.WaitGroup
	pumps.Go(s.fromGame)
	pumps.Go(s.fromLink)
	if s.plugins.any() {
		pumps.Go(s.fromPlugins)
	}
	s.watch()
	s.checkPlugins()

	if s.ending.cause == causeQuery && s.onQuery != nil {
		s.onQuery()
		game.Release(s.game)
	}
	pumps.Go(func() { s.game.Close(s.ending.data) })
	if !s.ending.byPeer && s.ending.cause != causeLink {
		s.sayGoodbye()
	}
	_ = s.conn.Close() // never fails
	pumps.Wait()
	if s.pluginInUse != "" {
		s.node.metrics.pluginPlayers.Dec()
	}

	s.node.metrics.left.WithLabelValues(s.ending.cause).Inc()
	level := slog.LevelInfo
	if s.ending.cause == causeGameLost || s.ending.cause == causeLink {
		level = slog.LevelWarn
	}
	s.log.With("cause", s.ending.cause, "reason", s.ending.reason.Error(), "lasted", time.Since(began).Round(time.Millisecond).String()).
		With("plugin", cmp.Or(s.pluginInUse, "none")).
		Log(context.Background(), level, "player left", s.traffic.report(s.node.metrics).attrs()...)
}

// watch returns when the session is over.
func (s *session) watch() {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	activeAt, messages := time.Now(), uint64(0)
	linkDone := s.conn.Done()
	var abandon <-chan time.Time
	for {
		select {
		case <-s.over.Done():
			return
		case <-s.node.alive.Done():
			s.end(ending{cause: causeShutdown, reason: errShutdown})
		case <-linkDone:
			// fromLink reports this, unless a game that takes nothing holds it up.
			linkDone = nil
			abandon = time.After(s.node.config().ReattachWindow)
		case <-abandon:
			s.end(s.linkLost(s.conn.Err()))
		case now := <-ticker.C:
			s.traffic.report(s.node.metrics)
			if count := s.traffic.messages.Load(); count != messages {
				activeAt = now
				messages = count
			}
			s.checkIdle(now.Sub(activeAt))
			s.checkSilence()
			s.checkAddress()
			s.checkPlugins()
		}
	}
}

func (s *session) checkIdle(idle time.Duration) {
	limit := s.node.config().IdleTimeout
	if s.node.draining.Load() {
		limit = min(limit, drainIdle)
	}
	if idle >= limit && game.Silent(s.protocol) {
		s.end(ending{cause: causeIdle, reason: fmt.Errorf("the game sent nothing either way for %v", limit)})
	}
	s.checkQuery(idle)
}

func (s *session) checkQuery(idle time.Duration) {
	limit := s.queryTimeout
	if s.traffic.gameReceived.Load() == 0 {
		limit *= unansweredFactor
	}
	if count := s.traffic.messages.Load(); limit > 0 && idle >= limit && count <= QueryDatagrams {
		s.end(ending{cause: causeQuery, reason: fmt.Errorf("it was a query: %d datagrams, and then none for %v", count, limit)})
	}
}

func (s *session) checkSilence() {
	if s.traffic.silence() >= s.node.config().ReattachWindow {
		s.end(s.linkLost(deltamw.ErrPeerGone))
	}
}

// checkPlugins notices when the handshake has paired a plugin.
func (s *session) checkPlugins() {
	if s.pluginInUse != "" {
		return
	}
	s.pluginInUse = s.plugins.paired(s.conn)
	if s.pluginInUse != "" {
		s.node.metrics.pluginPlayers.Inc()
		s.log.Info("plugin in use", "plugin", s.pluginInUse)
	}
}

// checkAddress notices a new deny list, and a QUIC client that has moved.
func (s *session) checkAddress() {
	if s.screen == nil {
		return
	}
	remote := s.traffic.remote()
	if host := hostOf(remote); host != s.host {
		s.host = host
		s.log.Info("player moved", "player", remote.String())
	}
	if err := s.screen(remote); err != nil {
		s.end(ending{cause: causeDenied, reason: err})
	}
}

func (s *session) linkLost(err error) ending {
	if errors.Is(err, deltamw.ErrPeerGone) {
		err = fmt.Errorf("nothing came from the other bridge for %v: it has stopped, or the network is down", s.node.config().ReattachWindow)
	}
	if errors.Is(err, deltamw.ErrPeerClosed) {
		return ending{cause: causePeer, reason: err, byPeer: true}
	}
	return ending{cause: causeLink, reason: err}
}

// sayGoodbye tells the other end why the session ends, behind all that the game sent.
func (s *session) sayGoodbye() {
	ctx, cancel := whileShrinking(func() int64 {
		if s.ending.cause == causeDenied {
			return 0 // a banned player cannot stay by reading slowly
		}
		return s.conn.Stats().QueuedBytes
	})
	defer cancel()
	defer context.AfterFunc(s.node.alive, func() { time.AfterFunc(shutdownWait, cancel) })()
	if s.notify(ctx, link.Notice{Type: link.NoticeClose, Data: s.ending.data, Reason: s.publicReason(), Query: s.ending.cause == causeQuery}) == nil {
		_ = s.conn.Flush(ctx) // the session ends all the same
	}
}

// whileShrinking returns a context that ends once a queue has not shrunk for goodbyeWait.
func whileShrinking(queued func() int64) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer cancel()
		for before := queued(); ; {
			select {
			case <-ctx.Done():
				return
			case <-time.After(goodbyeWait):
			}
			now := queued()
			if now >= before {
				return
			}
			before = now
		}
	}()
	return ctx, cancel
}

// publicReason is the reason without the addresses that an error may hold.
func (s *session) publicReason() string {
	if s.ending.cause == causeGameLost && !errors.Is(s.ending.reason, game.ErrOversized) {
		return "the connection to the game broke"
	}
	return s.ending.reason.Error()
}
