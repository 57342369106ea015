package deltamw

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

// gate holds up the next call that passes it once it is armed, until it is opened.
type gate struct {
	armed           atomic.Bool
	reached, opened chan struct{}
}

func newGate() *gate { return &gate{reached: make(chan struct{}), opened: make(chan struct{})} }

func (g *gate) pass() {
	if armed := g.armed.Swap(false); armed {
		close(g.reached)
		<-g.opened
	}
}

// gated is a codec that must pass a gate.
type gated struct {
	front
	encode, decode *gate
}

func (g gated) Encode(dst []byte, base codec.Baseline, target []byte) ([]byte, codec.Memo, error) {
	g.encode.pass()
	return g.front.Encode(dst, base, target)
}

func (g gated) Decode(dst []byte, base codec.Baseline, payload []byte, limit int) ([]byte, codec.Memo, error) {
	g.decode.pass()
	return g.front.Decode(dst, base, payload, limit)
}

// whileHeldUp runs the network until a call reaches the gate, and calls meanwhile before that goes on.
func (p *pair) whileHeldUp(g *gate, meanwhile func()) {
	p.Helper()
	g.armed.Store(true)
	ran := make(chan struct{})
	go func() {
		defer close(ran)
		p.settle()
	}()
	called := make(chan struct{})
	go func() {
		defer close(called)
		<-g.reached
		meanwhile()
	}()
	select {
	case <-called:
	case <-time.After(testkit.Patience):
		p.Error("the game's calls wait for the codec")
	}
	close(g.opened)
	<-ran
}

func TestTheGamesCallsDoNotWaitForACodec(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		for _, delivery := range []Delivery{Latest, Arrival, Every} {
			for _, step := range []string{"encode", "decode"} {
				t.Run(delivery.String()+"/"+step, func(t *testing.T) {
					const slow StreamID = 10
					c := gated{encode: newGate(), decode: newGate()}
					p := v.newPair(t, codecs(c))
					p.check(p.server.submit(slow, delivery, 0, scene(0)))
					p.settle()
					g, end := c.encode, p.server
					if step == "decode" {
						g, end = c.decode, p.client
					}

					p.check(p.server.submit(slow, delivery, 0, scene(1)))
					p.whileHeldUp(g, func() {
						err := errors.Join(end.submit(slow, delivery, 0, scene(2)),
							end.Publish(world, 0, scene(3)), end.Post(sounds, 0, scene(4)), end.Send(events, scene(5)), end.Err())
						testkit.WantEqual(t, "error", err, nil)
						testkit.WantBetween(t, "calls counted", end.Stats().Published, 4, 6)
						end.Progress(slow)
						end.Deadline()
						for range end.Incoming() {
							t.Error("a message is handed over while it is decoded")
						}
					})
					for n := 2; n <= 5; n++ {
						arrived := slices.ContainsFunc(p.peerOf(end).taken, func(m Message) bool { return bytes.Equal(m.Bytes, scene(n)) })
						testkit.WantEqual(t, "what was offered meanwhile has arrived", arrived, true)
					}
				})
			}
		}
	})
}

func TestCallsThatShedMemoryWhileACodecRunsLeaveItsBaselineAlone(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		const size = 16 << 10
		for _, step := range []string{"encode", "decode"} {
			c := gated{encode: newGate(), decode: newGate()}
			config := codecs(c)
			config.Limits = Limits{Snapshot: size, Memory: 4 * size}
			p := v.newPair(t, config)
			next := churning(1, size, 16)
			p.confirm(next())
			// The baseline is now idle, and so the first thing to be shed.
			p.run(3 * time.Second)
			g, end := c.encode, p.server
			if step == "decode" {
				g, end = c.decode, p.client
			}
			p.offer(next())
			p.whileHeldUp(g, func() {
				var err error
				for n := uint64(0); err == nil; n++ {
					err = end.Post(sounds+StreamID(n), 0, testkit.Noise(n, size))
					err = errors.Join(err, end.Publish(100+StreamID(n), 0, testkit.Noise(n, size/2)))
				}
				testkit.WantEqual(t, "the last call finds no memory", errors.Is(err, ErrMemory), true)
			})
			for n := range StreamID(10) {
				end.CloseStream(100 + n)
			}
			p.awaitCurrent(10 * time.Second)
			testkit.WantEqual(t, "errors", p.client.Stats().Errors, 0)
		}
	})
}

func TestAnOnEventHookThatCausesEventsDoesNotRecurse(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		var p *pair
		depth, deepest, calls := 0, 0, 0
		p = v.newPair(t, Config{OnEvent: func(event Event) {
			if event.Reason != ReasonSuperseded {
				return
			}
			calls++
			depth++
			deepest = max(deepest, depth)
			// This replaces a state that has not left, which is another event.
			_ = p.server.Publish(world, p.tick, scene(2))
			depth--
		}}, Config{})
		p.offer(scene(1))
		p.offer(scene(2))
		testkit.WantEqual(t, "depth", deepest, 1)
		testkit.WantBetween(t, "calls of the hook", calls, 1, 100)
		p.settle()
		p.wantCurrent()
	})
}

func TestTheInstallHookMayAnswer(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		var p *pair
		p = v.newPair(t, Config{Install: func(m Message) error { return p.server.Send(events, m.Bytes) }}, Config{})
		for n := range 50 {
			p.check(p.client.Send(events, scene(n)))
		}
		p.settle()
		p.wantEvery(50)
	})
}

func TestOnMessageAccountsForEachMessageAndItsBytesAtBothEnds(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		type tally struct {
			messages  [inputs + 1]int
			wireBytes float64
		}
		tallies := map[bool]*tally{true: {}, false: {}}
		contracts := [...]Delivery{world: Latest, events: Every, sounds: Arrival, inputs: Arrival}
		p := v.newPair(t, Config{Redundant: []StreamID{inputs}, OnMessage: func(o Observed) {
			tallies[o.Sent].messages[o.Stream]++
			tallies[o.Sent].wireBytes += o.WireBytes
			testkit.WantEqual(t, "delivery", o.Delivery, contracts[o.Stream])
			testkit.WantEqual(t, "size", len(o.Bytes), len(scene(0)))
		}})
		p.confirm(scene(0))
		for n := range 30 {
			p.send(events, 2*n, 2*n+2)
			p.check(errors.Join(p.server.Post(sounds, 0, scene(n)), p.server.Post(inputs, 0, scene(n))))
			p.publish(scene(n))
		}
		p.settle()
		stats := p.server.Stats()
		want := float64(stats.PayloadBytes + stats.HeaderBytes)
		for sent, tally := range tallies {
			testkit.WantEqual(t, "messages", tally.messages, [...]int{world: 31, events: 60, sounds: 30, inputs: 30})
			if math.Abs(tally.wireBytes-want) > want/50 {
				t.Errorf("with Sent=%v the hook saw %.0f bytes, and Stats has %.0f", sent, tally.wireBytes, want)
			}
		}
	})
}
