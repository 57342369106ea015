// Package envtest gives one part of a connection its surroundings, so that it can be tested alone.
package envtest

import (
	"sync"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/internal/env"
	"github.com/tickdelta/tickdelta/deltamw/internal/path"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/terms"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
)

// PacketSize is the size of the packets on both lanes.
const PacketSize = 1200

// World is an Env on virtual time, with its lock held as a part expects.
type World struct {
	*env.Env
	// Log has all that was reported.
	Log Log

	tb   testing.TB
	game time.Time
}

// New returns a World with small limits and both lanes. A test may change those before it makes a part.
func New(tb testing.TB) *World {
	const memory = 4 << 20
	w := &World{tb: tb, game: time.Unix(1e9, 0)}
	w.Log = Log{Fulls: map[report.Reason]int{}, Resyncs: map[report.Reason]int{}, Drops: map[report.Reason]int{}}
	w.Env = &env.Env{
		Path: path.New(),
		Limits: terms.Limits{
			Snapshot: 64 << 10, Incoming: 64 << 10, Streams: 4,
			PendingRecords: 8, PendingBytes: 1 << 20, PendingAge: 3 * time.Second, PendingRetries: 10,
			WaitingDeltas: 4, WaitingBytes: 16 << 10, WaitingAge: 250 * time.Millisecond,
			QueueBytes: 256 << 10, Errors: 4, ErrorWindow: 10 * time.Second,
			Memory: memory, Silence: 10 * time.Second, Stall: time.Minute,
		},
		Lanes:   transport.Limits{Reliable: PacketSize, Unreliable: PacketSize},
		Account: store.NewAccount(memory, nil),
		Sink:    &w.Log,
		Lock:    new(sync.Mutex),
	}
	w.Lock.Lock()
	w.Set(w.game)
	return w
}

// Advance lets time pass, and runs no timer.
func (w *World) Advance(d time.Duration) {
	w.game = w.game.Add(d)
	w.Set(w.game)
}

// Pass calls visit as an Endpoint visits its parts: again and again, until no timer is due.
func (w *World) Pass(visit func()) {
	w.tb.Helper()
	w.Poke()
	for passes := 0; w.PassDue(); passes++ {
		if passes == 10_000 {
			w.tb.Fatal("a timer that has fired is never moved")
		}
		w.Rearm()
		visit()
	}
}

// RunFor lets time pass, with a Pass now and at each deadline.
func (w *World) RunFor(d time.Duration, visit func()) {
	w.tb.Helper()
	until := w.game.Add(d)
	w.Pass(visit)
	for deadline, armed := w.Deadline(); armed && !deadline.After(until); deadline, armed = w.Deadline() {
		w.Advance(deadline.Sub(w.game))
		w.Pass(visit)
	}
	w.Advance(until.Sub(w.game))
}

// Catalog returns the catalog of an end that has the World's limits.
func (w *World) Catalog(version int, codecs ...codec.Codec) *terms.Catalog {
	return testkit.Must(terms.NewCatalog(terms.Wishes{Version: version, Limits: &w.Limits, Codecs: codecs}))
}

// Agree returns the terms of two ends that both have a catalog.
func Agree(catalog *terms.Catalog) terms.Terms {
	offer := testkit.Must(wire.ParseOffer(catalog.Offer()))
	return testkit.Must(catalog.Negotiate(&offer))
}

// Packet returns the messages that fill adds to an empty packet of a version.
func Packet(version int, fill func(*wire.Packer)) (frames []wire.Frame) {
	var p wire.Packer
	p.Reset(nil, PacketSize)
	fill(&p)
	return Frames(version, p.Packet())
}

// Frames splits a packet that the test knows to be well formed.
func Frames(version int, packet []byte) (frames []wire.Frame) {
	for len(packet) > 0 {
		frame, rest, err := wire.Split(packet, version)
		frames = append(frames, testkit.Must(frame, err))
		packet = rest
	}
	return frames
}

// Log is a [report.Sink] that counts by reason.
type Log struct {
	Fulls, Resyncs, Drops map[report.Reason]int
	// Failure is the first cause for ending the connection.
	Failure error
}

// Full implements [report.Sink].
func (l *Log) Full(_ uint16, reason report.Reason, _ error) { l.Fulls[reason]++ }

// Resync implements [report.Sink].
func (l *Log) Resync(_ uint16, reason report.Reason) { l.Resyncs[reason]++ }

// Drop implements [report.Sink].
func (l *Log) Drop(_ uint16, reason report.Reason, _ error) { l.Drops[reason]++ }

// Fail implements [report.Sink].
func (l *Log) Fail(cause error) {
	if l.Failure == nil {
		l.Failure = cause
	}
}

// Carried implements [report.Sink].
func (*Log) Carried(report.Message, bool, float64) {}

// Decoded implements [report.Sink].
func (*Log) Decoded(time.Duration) {}

// Converged implements [report.Sink].
func (*Log) Converged() {}
