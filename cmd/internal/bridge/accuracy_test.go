package bridge

import (
	"bytes"
	"cmp"
	"log/slog"
	"math"
	"net"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickdelta/tickdelta/adapters/kcp"
	"github.com/tickdelta/tickdelta/cmd/internal/analyze/model"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/game"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/link"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
	"github.com/tickdelta/tickdelta/internal/demoworld"
	"github.com/tickdelta/tickdelta/internal/enet/wire"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/internal/trace"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

// These tests run the bridge's own sessions on virtual time, where a busy machine changes nothing.

const (
	virtualRTT = 60 * time.Millisecond
	// kcp2kCost is what IP, UDP and kcp2k add to an unreliable message.
	kcp2kCost = 34
)

// cue is a message of a game, at its time.
type cue struct {
	at        time.Duration
	direction model.Direction
	tunnel.Message
}

// scripted is a game that sends its cues, and listens to nothing.
type scripted struct {
	game.Conn
	began  time.Time
	cues   []cue
	closed chan struct{}
	close  sync.Once
}

func (s *scripted) Read() (game.Message, error) {
	var due <-chan time.Time
	if len(s.cues) > 0 {
		due = time.After(s.cues[0].at - time.Since(s.began))
	}
	select {
	case <-due:
		next := s.cues[0]
		s.cues = s.cues[1:]
		return game.Message{Message: next.Message}, nil
	case <-s.closed:
		return game.Message{}, net.ErrClosed
	}
}

func (s *scripted) Write(tunnel.Message) error { return nil }
func (s *scripted) Wire() game.Wire            { return game.Wire{} }
func (s *scripted) Close(uint32)               { s.close.Do(func() { close(s.closed) }) }

// watchedPipe keeps watch over its peer, as kcp2k does.
type watchedPipe struct{ *netsim.Pipe }

func (watchedPipe) PeerTimeout() time.Duration { return 10 * time.Second }

type volume struct{ datagrams, bytes int }

// bridged returns what the link carries each way when two sessions play the cues.
func bridged(t *testing.T, plan model.Plan, cues []cue) (carried [2]volume) {
	synctest.Test(t, func(t *testing.T) {
		down, up, err := netsim.NewPipe(new(kcp.Channel).Limits(), netsim.Config{Delay: plan.RTT / 2})
		testkit.NoError(t, err)
		pipes := [2]*netsim.Pipe{model.Down: down, model.Up: up}
		var nodes [2]node
		for direction, pipe := range pipes {
			n := &nodes[direction]
			cfg := Config{Link: link.Config{Transport: link.KCP2K}, ReattachWindow: time.Hour, IdleTimeout: time.Hour}
			testkit.NoError(t, n.open(cfg, nil, net.ListenConfig{}, slog.New(slog.DiscardHandler)))
			agreed := terms{
				game: game.Config{Game: plan.Game, MaxMessage: plan.MaxMessage}, codecs: tunnel.ClientConfig(),
				welcome: link.Welcome{Mux: true, Headers: tunnel.TermsFor(plan.Game, plan.Rules).Headers},
			}
			if model.Direction(direction) == model.Down {
				agreed.rules = plan.Rules
				agreed.codecs = tunnel.ServerConfig(plan.Rules)
			}
			own := slices.DeleteFunc(slices.Clone(cues), func(c cue) bool { return c.direction != model.Direction(direction) })
			player := &scripted{began: time.Now(), cues: own, closed: make(chan struct{})}
			n.spawn(testkit.Must(n.newSession(player, watchedPipe{pipe}, agreed, n.log)).run)
		}
		time.Sleep(cues[len(cues)-1].at + 4*plan.RTT)
		for direction, pipe := range pipes {
			stats := pipe.Stats()
			carried[direction] = volume{int(stats.Sent), int(stats.SentBytes + kcp2kCost*stats.Sent)}
		}
		for direction := range nodes {
			nodes[direction].close(func() {})
		}
	})
	return carried
}

// predicted leaves out what kcp2k spends on opening and closing, which a pipe does not have.
func predicted(t *testing.T, plan model.Plan, cues []cue) (carried [2]volume) {
	counting := false
	pair := testkit.Must(model.Open(plan, 0, func(_ time.Duration, direction model.Direction, _, datagrams, size int) {
		if counting {
			carried[direction].datagrams += datagrams
			carried[direction].bytes += size
		}
	}))
	counting = true
	for _, c := range cues {
		testkit.NoError(t, pair.Send(c.at, c.direction, 0, c.Message))
	}
	return carried
}

// match has a state and two events on each tick, and an input on every other. Each message goes through change.
func match(ticks int, change func(i int, data []byte) []byte) (cues []cue) {
	world := demoworld.New(1, 8)
	for i := range ticks {
		world.Step()
		at := time.Duration(i) * 40 * time.Millisecond
		event := append([]byte("\x08event "), byte(i%7), byte(i))
		cues = append(cues,
			cue{at, model.Down, tunnel.Message{Channel: 1, Delivery: wire.Sequenced, Data: world.AppendBytes([]byte{7, 1})}},
			cue{at + 100*time.Microsecond, model.Down, tunnel.Message{Data: event}},
			cue{at + 200*time.Microsecond, model.Down, tunnel.Message{Data: bytes.ToUpper(event)}})
		if i%2 == 0 {
			cues = append(cues, cue{at + 17*time.Millisecond, model.Up, tunnel.Message{Data: append([]byte("\x09keys held"), byte(i))}})
		}
	}
	for i := range cues {
		cues[i].Data = change(i, cues[i].Data)
	}
	return cues
}

func unchanged(_ int, data []byte) []byte { return data }
func encrypted(i int, data []byte) []byte { return testkit.Noise(uint64(i), len(data)) }

func TestAnalyzesModelPredictsTheBridge(t *testing.T) {
	state := []tunnel.Rule{{Prefix: []byte{7, 1}}}
	for name, c := range map[string]struct {
		plan   model.Plan
		change func(int, []byte) []byte
	}{
		"udp":              {model.Plan{Game: tunnel.UDP}, unchanged},
		"udp, encrypted":   {model.Plan{Game: tunnel.UDP}, encrypted},
		"udp with a rule":  {model.Plan{Game: tunnel.UDP, Rules: state}, unchanged},
		"tcp":              {model.Plan{Game: tunnel.TCP}, unchanged},
		"kcp with a rule":  {model.Plan{Game: tunnel.KCP, Rules: state}, unchanged},
		"enet":             {model.Plan{Game: tunnel.ENet}, unchanged},
		"enet with a rule": {model.Plan{Game: tunnel.ENet, Rules: state}, unchanged},
	} {
		c.plan.RTT = virtualRTT
		c.plan.MaxMessage = 1 << 20
		cues := match(400, c.change)
		want, got := bridged(t, c.plan, cues), predicted(t, c.plan, cues)
		t.Logf("%s: the bridge carries %v, and the model %v", name, want, got)
		for direction := range want {
			if off := float64(got[direction].bytes)/float64(want[direction].bytes) - 1; math.Abs(off) > 0.05 {
				t.Errorf("%s: direction %d is off by %+.1f%%", name, direction, 100*off)
			}
		}
	}
}

func TestAGameThatLeavesNothingToGainCostsLittleMore(t *testing.T) {
	var cues []cue
	var direct [2]volume
	for direction, name := range [2]string{model.Down: "teeworlds-udp-down", model.Up: "teeworlds-udp-up"} {
		for _, frame := range testkit.Must(trace.Load(testenv.Data(t, "traces", name+".trace.zst"))).Frames {
			cues = append(cues, cue{frame.Time, model.Direction(direction), tunnel.Message{Data: frame.Data}})
			direct[direction].datagrams++
			direct[direction].bytes += 28 + len(frame.Data)
		}
	}
	slices.SortStableFunc(cues, func(a, b cue) int { return cmp.Compare(a.at, b.at) })
	for direction, carried := range bridged(t, model.Plan{Game: tunnel.UDP, RTT: virtualRTT}, cues) {
		size := float64(carried.bytes) / float64(direct[direction].bytes)
		count := float64(carried.datagrams) / float64(direct[direction].datagrams)
		t.Logf("direction %d: %.3f of the bytes in %.3f of the datagrams", direction, size, count)
		if size > 1.15 || count > 1.05 {
			t.Fail()
		}
	}
}

func TestProtobufIsCodedByItsFieldsUnasked(t *testing.T) {
	var cues []cue
	for _, frame := range testkit.Must(trace.Load(testenv.Data(t, "traces", "shuffled-ddnet-crowd.trace.zst"))).Frames[:60] {
		cues = append(cues, cue{frame.Time, model.Down, tunnel.Message{Data: frame.Data}})
	}
	plan := model.Plan{Game: tunnel.TCP, RTT: virtualRTT, MaxMessage: 1 << 20}
	got := bridged(t, plan, cues)[model.Down].bytes
	plan.Codec = learned.New()
	if asBytes := predicted(t, plan, cues)[model.Down].bytes; got > asBytes*3/4 {
		t.Errorf("the link carries %d bytes, and with learned %d", got, asBytes)
	}
}
