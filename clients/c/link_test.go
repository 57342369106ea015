package c_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
)

// path is how a link treats packets. Only the unreliable lane loses, damages or reorders them.
type path struct {
	delay, jitter time.Duration
	loss, damage  float64
	// reliableLag is added to the delay of the reliable lane.
	reliableLag time.Duration
	// copies is the share of the packets to the client, on either lane, that come behind a damaged copy.
	copies float64
	lanes  transport.Limits
}

var bothLanes = transport.Limits{Reliable: 1200, Unreliable: 1200}

type flying struct {
	at       time.Duration
	toClient bool
	bytes    []byte
}

// link joins a Go server and the C client in virtual time.
type link struct {
	path
	client *driver
	server *deltamw.Endpoint
	rng    *rand.Rand
	now    time.Duration
	flying []flying
	// atClient and atServer have the messages that each game has taken, as the driver prints them.
	atClient, atServer, errors []string
}

func newLink(tb testing.TB, client *driver, p path, config deltamw.Config) *link {
	tb.Helper()
	p.lanes = cmp.Or(p.lanes, bothLanes)
	l := &link{path: p, client: client, rng: rand.New(rand.NewPCG(1, 2))}
	l.restartServer(config)
	client.do("lanes", p.lanes.Reliable, p.lanes.Unreliable)
	l.do("connect")
	return l
}

func (l *link) restartServer(config deltamw.Config) {
	config.Lanes = l.serverLanes()
	config.Rand = rand.NewChaCha8([32]byte{byte(l.rng.Uint32())})
	l.server = testkit.Must(deltamw.NewEndpoint(config))
}

// serverLanes names both lanes on a link that has only a lossy one, as Go refuses to Send without a reliable lane.
func (l *link) serverLanes() transport.Limits {
	return transport.Limits{Reliable: cmp.Or(l.lanes.Reliable, l.lanes.Unreliable), Unreliable: l.lanes.Unreliable}
}

func (l *link) clock() time.Time { return time.Unix(1e9, 0).Add(l.now) }

func messageLine(stream int, kind string, tick int, message []byte) string {
	return fmt.Sprintf("message %d %s %d %s", stream, kind, tick, toHex(message))
}

func (l *link) carry(packet []byte, reliable, toClient bool) {
	f := flying{l.now + l.delay, toClient, slices.Clone(packet)}
	if toClient && l.copies > 0 && l.rng.Float64() < l.copies {
		l.flying = append(l.flying, flying{f.at, true, damaged(l.rng, f.bytes)})
	}
	if reliable {
		f.at += l.reliableLag
	}
	if !reliable || l.lanes.Reliable == 0 {
		if l.rng.Float64() < l.loss {
			return
		}
		if l.rng.Float64() < l.damage {
			f.bytes = damaged(l.rng, packet)
		}
		f.at += time.Duration(l.rng.Float64() * float64(l.jitter))
	}
	l.flying = append(l.flying, f)
}

// do gives the client a command at the present time.
func (l *link) do(command string, arguments ...any) {
	for _, result := range l.client.do(append([]any{command, l.now}, arguments...)...) {
		switch {
		case strings.HasPrefix(result, "out "):
			l.carry(lastHex(result), strings.HasPrefix(result, "out reliable"), false)
		case strings.HasPrefix(result, "error "):
			l.errors = append(l.errors, strings.TrimPrefix(result, "error "))
		default:
			l.atClient = append(l.atClient, result)
		}
	}
}

func (l *link) runServer() {
	for m := range l.server.Incoming() {
		l.atServer = append(l.atServer, messageLine(int(m.Stream), strings.ToLower(m.Delivery.String()), int(m.Tick), m.Bytes))
	}
	for packet := range l.server.Outgoing(l.clock()) {
		l.carry(packet.Bytes, packet.Lane == transport.Reliable, true)
	}
}

// run lets time pass. The client is called only with a packet, and at the end of each 50 ms.
func (l *link) run(duration time.Duration) {
	for end := l.now + duration; l.now < end; {
		l.runServer()
		slices.SortStableFunc(l.flying, func(a, b flying) int { return cmp.Compare(a.at, b.at) })
		until := min(end, l.now+50*time.Millisecond)
		if len(l.flying) == 0 || l.flying[0].at > until {
			l.now = until
			l.do("wait")
			continue
		}
		f := l.flying[0]
		l.flying = l.flying[1:]
		l.now = max(l.now, f.at)
		if f.toClient {
			l.do("packet", f.bytes)
		} else {
			_ = l.server.Handle(f.bytes, l.clock())
		}
	}
}

func onStream(lines []string, stream int) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !strings.HasPrefix(line, fmt.Sprintf("message %d ", stream)) })
}

func wantLines(tb testing.TB, what string, got, want []string) {
	tb.Helper()
	if !slices.Equal(got, want) {
		tb.Errorf("%s: got %d lines, want %d, or some differ:\n%.60q", what, len(got), len(want), got[max(len(got)-3, 0):])
	}
}
