package pluginhost

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
)

// A plugin's stream takes three ids. The first carries the game's bytes, to a
// peer without the same plugin. Between ends that have the same, the second
// carries packed states, and the third the receiver's reports.
const (
	packedOffset = 1
	reportOffset = 2
)

// Connection is a [*deltamw.Conn] or a [*deltamw.Endpoint].
type Connection interface {
	deltamw.Member
	Publish(stream deltamw.StreamID, tick uint32, state []byte) error
	Reset(stream deltamw.StreamID)
	Codec(stream deltamw.StreamID) (agreed string, peer []string)
}

// Configure returns a copy of config that offers the plugin for a stream, in
// both directions. The plugin also takes the next two ids, which the game must
// leave free at both ends. Every connection made from the result needs a [Link].
//
// A stream with compression turned off stays so.
func (h *Host) Configure(config deltamw.Config, stream deltamw.StreamID) deltamw.Config {
	listed := config.StreamCodecs[stream]
	if len(listed) == 0 {
		listed = config.Codecs
	}
	if h == nil || stream > math.MaxUint16-reportOffset || uncompressed(listed) {
		return config
	}
	// Raw lets the handshake succeed whatever the peer lists.
	lists := map[deltamw.StreamID][]codec.Codec{}
	maps.Copy(lists, config.StreamCodecs)
	lists[stream+packedOffset] = []codec.Codec{h.codec, codec.Raw()}
	lists[stream+reportOffset] = []codec.Codec{codec.Raw()}
	config.StreamCodecs = lists
	return config
}

func uncompressed(listed []codec.Codec) bool {
	return len(listed) == 1 && listed[0] != nil && listed[0].Name() == codec.Raw().Name()
}

// Link carries one Latest stream of one connection through a plugin, in both
// directions. Every method may be called from any goroutine, but not from the
// connection's hooks. There is nothing to close.
type Link struct {
	host     *Host
	conn     Connection
	stream   deltamw.StreamID
	wake     func()
	splitter *splitter

	room atomic.Pointer[Room]
	// section is the one whose core has the connection, if any. The lock of room guards it.
	section *section

	mu    sync.Mutex
	stats LinkStats
	// mismatch is why the present peer and this end cannot use their plugins.
	mismatch error
	out      sending
	in       receiving
}

// LinkStats counts what a Link has done.
type LinkStats struct {
	// SentSplit counts the snapshots that were published as fields, and SentWhole the others.
	SentSplit, SentWhole uint64
	// ReceivedSplit and ReceivedWhole count those that reached the game's side.
	ReceivedSplit, ReceivedWhole uint64
	// Unjoined counts the snapshots that arrived as fields and could not be
	// joined. The sender repeats the newest as it is.
	Unjoined uint64
	// Err is why snapshots are now sent as they are, or nil. Before the
	// handshake it is nil, unless the plugin at this end is of no use.
	Err error
}

// NewLink returns the Link for a stream of a connection whose Config came from
// [Host.Configure].
//
// wake, which may be nil, is called when [Link.Take] or an Endpoint's Outgoing
// may have something new. It must be quick and must not call the Link, its Room
// or its Host. It is called from any goroutine, and from within Publish and Handle too.
func (h *Host) NewLink(conn Connection, stream deltamw.StreamID, wake func()) *Link {
	if wake == nil {
		wake = func() {}
	}
	l := &Link{host: h, conn: conn, stream: stream, wake: wake, splitter: h.newSplitter()}
	if h != nil {
		l.in.pause = h.options.backoff()
	}
	return l
}

// Settle waits until the snapshots that are now with the plugin, in either
// direction, have gone to the connection or to [Link.Take]. That takes at most
// twice the deadline. Call it before the last Flush, and before the last Take.
func (l *Link) Settle(ctx context.Context) error {
	if l.host == nil {
		return nil
	}
	return l.host.pool.Settle(ctx)
}

// Stats returns the link's figures so far.
func (l *Link) Stats() LinkStats {
	l.mu.Lock()
	defer l.mu.Unlock()
	stats := l.stats
	stats.Err = l.whyWhole()
	return stats
}

func (l *Link) whyWhole() error {
	best := l.bestForm()
	switch {
	case l.mismatch != nil:
		return l.mismatch
	case best == formWhole:
		return fmt.Errorf("%w at the peer", ErrUnavailable)
	case l.out.newest != nil && l.out.newest.bypass != nil:
		return l.out.newest.bypass
	}
	return l.host.Stats().Err
}

var errNoHost = fmt.Errorf("%w: this end has none", ErrMismatch)

// paired reports whether the present session has agreed on the plugin. It keeps
// mismatch up to date, and logs a new one.
func (l *Link) paired() bool {
	if l.host == nil {
		l.mismatch = errNoHost
		return false
	}
	ours := l.host.codec.Name()
	agreed, listed := l.conn.Codec(l.stream + packedOffset)
	if agreed == ours {
		l.mismatch = nil
	} else if agreed != "" && l.mismatch == nil {
		l.mismatch = mismatchOf(ours, listed)
		l.host.options.Logger.Warn("connection goes without the plugin", "stream", l.stream, "error", l.mismatch)
	}
	return agreed == ours
}

func mismatchOf(ours string, listed []string) error {
	i := slices.IndexFunc(listed, func(name string) bool { return strings.HasPrefix(name, identityPrefix) })
	switch {
	case i < 0:
		return fmt.Errorf("%w: this end has %q, the peer none", ErrMismatch, ours)
	case listed[i] == ours:
		return fmt.Errorf("%w: this end's Config does not offer it; see Host.Configure", ErrMismatch)
	}
	return fmt.Errorf("%w: this end has %q, the peer %q", ErrMismatch, ours, listed[i])
}
