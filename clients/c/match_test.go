package c_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/fields"
	"github.com/tickdelta/tickdelta/deltamw/codec/protobuf"
	"github.com/tickdelta/tickdelta/deltamw/codec/vcdiff"
	"github.com/tickdelta/tickdelta/internal/demoworld"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
)

const (
	ms       = time.Millisecond
	tickTime = time.Second / 30
)

var calm = path{delay: 40 * ms}

func TestMatchInBothDirections(t *testing.T) {
	lossy := path{delay: 40 * ms, jitter: 40 * ms, loss: 0.1}
	onLanes := func(reliable, unreliable int) path {
		p := lossy
		p.lanes = transport.Limits{Reliable: reliable, Unreliable: unreliable}
		return p
	}
	for name, c := range map[string]struct {
		path   path
		config deltamw.Config
	}{
		"loss":           {lossy, deltamw.Config{}},
		"damage":         {path{delay: 40 * ms, damage: 0.01}, deltamw.Config{}},
		"damaged copies": {path{delay: 40 * ms, copies: 0.05}, deltamw.Config{}},
		"small packets":  {onLanes(128, 128), deltamw.Config{}},
		"only reliable":  {onLanes(16384, 0), deltamw.Config{Chained: true, Watched: true}},
		"only lossy":     {onLanes(0, 1200), deltamw.Config{}},
		"protobuf":       {lossy, deltamw.Config{Codecs: []codec.Codec{protobuf.New()}}},
		"raw":            {lossy, deltamw.Config{Codecs: []codec.Codec{codec.Raw()}}},
		"version 1":      {calm, deltamw.Config{MaxVersion: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			c.config.StreamCodecs = map[deltamw.StreamID][]codec.Codec{1: {fields.New(nestedSchema)}}
			d := sanitized.driver(t)
			if c.path.copies > 0 {
				d.do("option patient 1")
			}
			d.do("codecs 1 0", nestedSchema.CanonicalBytes())
			playMatch(t, newLink(t, d, c.path, c.config))
		})
	}
}

func playMatch(t *testing.T, l *link) {
	t.Helper()
	const ticks = 150
	states := nestedStates(t, 3, ticks)
	var published, events, inputs []string
	l.run(2 * time.Second)
	for tick, message := range chatter(5, ticks) {
		if l.lanes.Reliable == 0 {
			message = message[:min(len(message), 500)]
		}
		input := []byte{byte(tick / 7), 0, 0, 1, byte(tick)}
		testkit.NoError(t, l.server.Publish(1, uint32(tick), states[tick]), l.server.Send(2, message))
		l.do("send", 2, 0, message)
		l.do("input", 3, tick, input)
		l.do("publish", 4, tick, input)
		published = append(published, messageLine(1, "latest", tick, states[tick]))
		events = append(events, messageLine(2, "every", 0, message))
		inputs = append(inputs, messageLine(3, "arrival", tick, input))
		l.run(tickTime)
		if tick == ticks/2 && l.server.Version() > 1 {
			l.flying = nil
			testkit.NoError(t, l.server.Reattach(l.serverLanes(), l.clock()))
			l.do("reattach")
		}
	}
	l.run(40 * time.Second)

	shown := onStream(l.atClient, 1)
	if len(shown) < ticks/4 || shown[len(shown)-1] != published[ticks-1] || slices.ContainsFunc(shown, func(s string) bool { return !slices.Contains(published, s) }) {
		t.Errorf("the client got %d states, not the last one, or one that was not published", len(shown))
	}
	wantLines(t, "the client's events", onStream(l.atClient, 2), events)
	wantLines(t, "the server's events", onStream(l.atServer, 2), events)
	// On a reliable lane an input goes once, so those in flight are lost with the channel.
	if l.lanes.Unreliable > 0 {
		wantLines(t, "the inputs", onStream(l.atServer, 3), inputs)
	}
	own := onStream(l.atServer, 4)
	wantLines(t, "the client's last state", own[max(len(own)-1, 0):], []string{strings.Replace(inputs[ticks-1], "3 arrival", "4 latest", 1)})
	testkit.WantEqual(t, "the bytes still queued", l.client.figure("queued"), 0)
	testkit.WantBetween(t, "the round trip", time.Duration(l.client.figure("roundtrip"))*time.Microsecond, 75*ms, 170*ms)
	if l.copies > 0 {
		testkit.WantBetween(t, "the server's repeats of blocks", l.server.Stats().Retries, 3, 1000)
	} else if l.damage == 0 {
		wantLines(t, "the client's errors", l.errors, nil)
		testkit.WantEqual(t, "the server's errors", l.server.Stats().Errors, 0)
	}
}

func TestMemoryStaysLevel(t *testing.T) {
	for _, s := range subjects(t, 100) {
		t.Run(s.codec.Name(), func(t *testing.T) {
			d := release.driver(t)
			d.do("codecs -1 0", nestedSchema.CanonicalBytes())
			d.do("interpolate 1 30")
			l := newLink(t, d, path{delay: 40 * ms, jitter: 30 * ms, loss: 0.1}, deltamw.Config{Codecs: []codec.Codec{s.codec}})
			var used []int
			for round := range 6 {
				for tick, state := range s.states {
					testkit.NoError(t, l.server.Publish(1, uint32(round*100+tick), state), l.server.Send(2, state))
					l.do("input", 1, tick, s.states[0][:0])
					l.run(tickTime)
				}
				l.server.CloseStream(1)
				l.run(3 * time.Second)
				used = append(used, d.figure("memory"))
			}
			testkit.WantBetween(t, fmt.Sprint("the last of ", used), used[5], 0, used[1]*11/10)
		})
	}
}

func TestSmallestMemoryShedsAndGoesOn(t *testing.T) {
	d := release.driver(t)
	d.do("option memory", 1<<20)
	d.do("interpolate 1 30")
	l := newLink(t, d, path{delay: 150 * ms, loss: 0.05}, deltamw.Config{})
	world := demoworld.New(1, 300)
	var state []byte
	l.run(time.Second)
	for tick := range 150 {
		world.Step()
		state = world.AppendBytes(nil)
		testkit.NoError(t, l.server.Publish(1, uint32(tick), state), l.server.Send(2, []byte("event")))
		l.do("send", 1, 0, []byte("chat"))
		l.run(tickTime)
	}
	l.run(15 * time.Second)
	states := onStream(l.atClient, 1)
	wantLines(t, "the last state", states[max(len(states)-1, 0):], []string{messageLine(1, "latest", 149, state)})
	testkit.WantEqual(t, "the client's events", len(onStream(l.atClient, 2)), 150)
	testkit.WantEqual(t, "the server's events", len(l.atServer), 150)
}

func TestStatesThatWaitForAMessageLeaveItRoom(t *testing.T) {
	const size = 60_000
	d := release.driver(t)
	d.do("option memory", 1<<20)
	l := newLink(t, d, calm, deltamw.Config{AfterSends: []deltamw.StreamID{1}, Codecs: []codec.Codec{vcdiff.New()}})
	state := testkit.Noise(1, size)
	testkit.NoError(t, l.server.Publish(1, 0, state))
	l.run(3 * time.Second)
	l.reliableLag = time.Second
	testkit.NoError(t, l.server.Send(2, testkit.Noise(2, size)))
	const ticks = 150
	for tick := 1; tick <= ticks; tick++ {
		state[tick] ^= 0xff
		testkit.NoError(t, l.server.Send(2, nil), l.server.Publish(1, uint32(tick), state))
		l.run(tickTime)
	}
	l.run(15 * time.Second)
	states := onStream(l.atClient, 1)
	wantLines(t, "the last state", states[len(states)-1:], []string{messageLine(1, "latest", ticks, state)})
	testkit.WantEqual(t, "the client's events", len(onStream(l.atClient, 2)), ticks+1)
	testkit.WantBetween(t, "states that were shown while the messages lagged", len(states), 6, ticks)
	wantLines(t, "errors", l.errors, nil)
}

func TestLargestStatesFitTheDefaultMemory(t *testing.T) {
	l := newLink(t, release.driver(t), path{delay: 100 * ms, loss: 0.02}, deltamw.Config{})
	l.client.do("option takes 0")
	state := testkit.Noise(1, 1<<20)
	for tick := range 200 {
		state[tick*4099] ^= 0xff
		testkit.NoError(t, l.server.Publish(1, uint32(tick), state[:len(state)-tick%7*3000]))
		l.run(tickTime)
	}
	testkit.NoError(t, l.server.Publish(1, 200, state))
	l.run(20 * time.Second)
	l.client.do("option takes 1")
	l.do("wait")
	wantLines(t, "the state", l.atClient, []string{messageLine(1, "latest", 200, state)})
	wantLines(t, "errors", l.errors, nil)
	testkit.WantEqual(t, "requests for a resync", l.client.figure("resyncs"), 0)
}

func TestEndings(t *testing.T) {
	start := func(t *testing.T, config deltamw.Config) *link {
		l := newLink(t, sanitized.driver(t), calm, config)
		l.run(time.Second)
		return l
	}
	wantReport := func(t *testing.T, l *link, line string) {
		if report := l.client.do("report"); !slices.Contains(report, line) {
			t.Errorf("the report lacks %q: %q", line, report)
		}
	}
	t.Run("the client closes", func(t *testing.T) {
		l := start(t, deltamw.Config{})
		l.do("close", "x"+strings.Repeat("é", 100))
		l.run(time.Second)
		closed, _ := testkit.AsType[*deltamw.CloseError](l.server.Err())
		if closed == nil || closed.Reason != "x"+strings.Repeat("é", 58) {
			t.Errorf("the server ends with %v", l.server.Err())
		}
	})
	t.Run("the server closes", func(t *testing.T) {
		l := start(t, deltamw.Config{})
		l.server.CloseWith("kicked")
		l.run(time.Second)
		wantLines(t, "errors", l.errors, []string{"peer closed"})
		wantReport(t, l, "reason "+toHex([]byte("kicked")))
	})
	t.Run("the server vanishes", func(t *testing.T) {
		l := start(t, deltamw.Config{})
		l.delay = time.Hour
		l.do("send", 1, 0, []byte{7})
		l.run(8 * time.Second)
		wantLines(t, "errors before the limit", l.errors, nil)
		l.run(3 * time.Second)
		wantLines(t, "errors", l.errors, []string{"peer gone"})
		wantReport(t, l, "undelivered 1 every 0 07")
	})
	t.Run("the server restarts", func(t *testing.T) {
		l := start(t, deltamw.Config{})
		l.restartServer(deltamw.Config{})
		l.do("send", 1, 0, []byte{7})
		l.run(4 * time.Second)
		l.do("send", 1, 0, []byte{8})
		l.run(time.Second)
		wantLines(t, "errors", l.errors, []string{"peer restarted"})
		wantLines(t, "messages", l.atServer, []string{"message 1 every 0 08"})
		wantReport(t, l, "undelivered 1 every 0 07")
	})
	t.Run("the server takes nothing", func(t *testing.T) {
		l := start(t, deltamw.Config{Install: func(deltamw.Message) error { return deltamw.ErrConfig }})
		l.do("send", 1, 0, []byte{7})
		l.run(65 * time.Second)
		wantLines(t, "errors", l.errors, []string{"stalled"})
	})
	t.Run("the client lacks the schema", func(t *testing.T) {
		l := start(t, deltamw.Config{Codecs: []codec.Codec{fields.New(nestedSchema)}})
		wantLines(t, "errors", l.errors, []string{"incompatible"})
		testkit.WantError(t, l.server.Err(), deltamw.ErrIncompatible)
	})
}

func TestDialsPauseAfreshOnlyAfterASteadyChannel(t *testing.T) {
	l := newLink(t, sanitized.driver(t), calm, deltamw.Config{})
	// breakAfter lets a channel work for a time, and returns the pause between the first two attempts to replace it.
	breakAfter := func(life time.Duration) time.Duration {
		l.run(life)
		l.do("detach")
		awaitDial := func() time.Duration {
			for len(l.client.do("dial", l.now)) == 0 {
				l.now += 10 * ms
			}
			return l.now
		}
		first := awaitDial()
		pause := awaitDial() - first
		testkit.NoError(t, l.server.Reattach(l.serverLanes(), l.clock()))
		l.do("reattach")
		return pause
	}
	testkit.WantBetween(t, "the first pause", breakAfter(time.Second), 50*ms, 100*ms)
	testkit.WantBetween(t, "the pause after a short life", breakAfter(time.Second), 200*ms, 400*ms)
	testkit.WantBetween(t, "the pause after a life of 4 s", breakAfter(4*time.Second), 500*ms, time.Second)
	testkit.WantBetween(t, "the pause after a life of 5 s", breakAfter(5*time.Second), 50*ms, 100*ms)
}

func TestSendsAreRefusedAtTheServersLimits(t *testing.T) {
	l := newLink(t, sanitized.driver(t), calm, deltamw.Config{Limits: deltamw.Limits{Incoming: 600, Streams: 2}})
	l.run(time.Second)
	l.do("send", 1, 0, make([]byte, 601))
	l.do("input", 1, 0, make([]byte, 513))
	l.do("send", 1, 0, make([]byte, 600))
	l.do("post", 1, 0, []byte{1})
	l.do("post", 2, 0, []byte{1})
	l.do("post", 3, 0, []byte{1})
	l.run(time.Second)
	wantLines(t, "errors", l.errors, []string{"too large", "too large", "delivery", "too many streams"})
	testkit.WantEqual(t, "messages", len(l.atServer), 2)
}
