package pluginhost_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/plugins/encoder"
	"github.com/tickdelta/tickdelta/plugins/internal/convert"
	"github.com/tickdelta/tickdelta/plugins/internal/fixture"
	"github.com/tickdelta/tickdelta/plugins/internal/pool"
	"github.com/tickdelta/tickdelta/plugins/pluginhost"
)

// These are the default Deadline, and the two streams that follow a plugin's own.
const (
	deadline     = 50 * time.Millisecond
	packedStream = fixture.World + 1
	reportStream = fixture.World + 2
)

func inBubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// fault is what an embedded encoder does at each join.
type fault = atomic.Pointer[func() bool]

func faulty(f *fault) fixture.Units {
	return fixture.Units{BeforeJoin: func() bool { act := f.Load(); return act != nil && (*act)() }}
}

var embeddedFaults = map[string]func() bool{
	"crash": func() bool { panic("oh no") },
	"hang":  func() bool { time.Sleep(3 * time.Second); return false },
	"slow":  func() bool { time.Sleep(70 * time.Millisecond); return false },
	"wrong": func() bool { return true },
}

// driven is an Endpoint and its Link, as a game with its own loop has them.
type driven struct {
	*deltamw.Endpoint
	link *pluginhost.Link
	// others has the messages that were not the link's.
	others []deltamw.StreamID
}

func newDriven(host *pluginhost.Host, config deltamw.Config) *driven {
	end := testkit.Must(deltamw.NewEndpoint(host.Configure(config, fixture.World)))
	end.Connect()
	return &driven{Endpoint: end, link: host.NewLink(end, fixture.World, nil)}
}

// exchange runs both ends for a while, over a perfect network.
func exchange(a, b *driven, duration time.Duration) {
	for end := time.Now().Add(duration); time.Now().Before(end); time.Sleep(4 * time.Millisecond) {
		carry(a, b)
		carry(b, a)
	}
}

// carry takes what one end has to send to the other.
func carry(from, to *driven) {
	for packet := range from.Outgoing(time.Now()) {
		_ = to.Handle(packet.Bytes, time.Now()) // A restarted end refuses what was meant for the old one.
	}
	for m := range to.Incoming() {
		if to.link == nil || !to.link.Handle(m) {
			to.others = append(to.others, m.Stream)
		}
	}
}

func wantTick(t *testing.T, at *driven, tick uint32) {
	t.Helper()
	if m, ok := at.link.Take(); !ok || m.Tick != tick || m.Stream != fixture.World || !bytes.Equal(m.Bytes, fixture.StateAt(tick)) {
		t.Fatalf("got tick %d (%v), want the state of tick %d", m.Tick, ok, tick)
	}
}

// program is a plugin's processes without the processes, so that it runs on virtual time.
type program struct {
	encoder encoder.Encoder
	running atomic.Int64
}

func (*program) Name() string { return "program" }

func (p *program) Launch(context.Context, int, *slog.Logger) (pool.Instance, encoder.Description, error) {
	p.running.Add(1)
	converter := testkit.Must(convert.New(p.encoder))
	return process{p, converter}, converter.Description, nil
}

type process struct {
	*program
	converter *convert.Converter
}

func (p process) Convert(_ context.Context, items []convert.Item, maxReply int) (results []convert.Result, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("it crashed")
		}
	}()
	return p.converter.Convert(items, int64(maxReply)), nil
}

func (process) Exited() <-chan struct{} { return nil }
func (process) ExitError() error        { return nil }
func (p process) Stop()                 { p.running.Add(-1) }

// newHost is fixture.Embed or run.
type newHost func(testing.TB, encoder.Encoder, pluginhost.Options) *pluginhost.Host

// run returns the host of a program, which has one worker unless the options ask for more.
func run(tb testing.TB, e encoder.Encoder, options pluginhost.Options) *pluginhost.Host {
	options.Workers = max(options.Workers, 1)
	return testkit.Own(tb, testkit.Must(pluginhost.Start(tb.Context(), &program{encoder: e}, options)))
}

func withEitherHost(t *testing.T, test func(*testing.T, newHost)) {
	inBubble(t, "embedded", func(t *testing.T) { test(t, fixture.Embed) })
	inBubble(t, "program", func(t *testing.T) { test(t, run) })
}

// taking returns an encoder that spends this long on each snapshot.
func taking(duration time.Duration) fixture.Units {
	return fixture.Units{BeforeJoin: func() bool {
		time.Sleep(duration)
		return false
	}}
}

// connected returns a server and a client that have shaken hands.
func connected(server, client *pluginhost.Host) (*driven, *driven) {
	a, b := newDriven(server, deltamw.Config{}), newDriven(client, deltamw.Config{})
	exchange(a, b, 20*time.Millisecond)
	return a, b
}
