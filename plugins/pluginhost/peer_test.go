package pluginhost_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/plugins/internal/fixture"
	"github.com/tickdelta/tickdelta/plugins/pluginhost"
)

func TestEndsWithoutTheSamePluginSaySo(t *testing.T) {
	for _, c := range []struct{ name, sender, receiver, want string }{
		{"other version", "1", "2", `the peer "plugin:units@2:`},
		{"none at the receiver", "1", "", "the peer none"},
		{"none at the sender", "", "1", "this end has none"},
	} {
		inBubble(t, c.name, func(t *testing.T) {
			var log fixture.Log
			start := func(version string) *pluginhost.Host {
				if version == "" {
					return nil
				}
				return fixture.Embed(t, fixture.Units{Version: version}, pluginhost.Options{Logger: log.Logger()})
			}
			m := fixture.NewMatch(t, start(c.sender), start(c.receiver), fixture.Network)
			m.Play(100)
			m.Converge()
			if s := m.Sender.Link().Stats(); !errors.Is(s.Err, pluginhost.ErrMismatch) || !strings.Contains(s.Err.Error(), c.want) || s.SentSplit != 0 {
				t.Errorf("sender: %+v", s)
			}
			if err := m.Receiver.Link().Stats().Err; !errors.Is(err, pluginhost.ErrMismatch) {
				t.Errorf("receiver: %v", err)
			}
			if n, want := log.Count("goes without the plugin"), len(c.sender+c.receiver); n != want {
				t.Errorf("logged %d times, want %d", n, want)
			}
			if s := m.Sender.Stats(); s.PayloadBytes > s.PublishedBytes/8 {
				t.Errorf("%d bytes went as %d", s.PublishedBytes, s.PayloadBytes)
			}
		})
	}
}

func TestPeerThatKnowsNothingOfPluginsSeesOnlyItsStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, plain := newDriven(fixture.Embed(t, fixture.Units{}, pluginhost.Options{}), deltamw.Config{}), newDriven(nil, deltamw.Config{})
		plain.link = nil
		for tick := range uint32(3) {
			testkit.NoError(t, ours.link.Publish(tick, fixture.StateAt(tick)), plain.Publish(fixture.World, tick, fixture.StateAt(tick)))
			exchange(ours, plain, time.Second)
			wantTick(t, ours, tick)
		}
		if want := []deltamw.StreamID{fixture.World, fixture.World, fixture.World}; !slices.Equal(plain.others, want) {
			t.Errorf("it got messages on the streams %v", plain.others)
		}
	})
}

func TestEitherEndRestartsWithAnotherPlugin(t *testing.T) {
	for restarting, name := range []string{"sender", "receiver"} {
		inBubble(t, name, func(t *testing.T) {
			same, other := fixture.Embed(t, fixture.Units{}, pluginhost.Options{}), fixture.Embed(t, fixture.Units{Version: "2"}, pluginhost.Options{})
			ends := [...]*driven{newDriven(same, deltamw.Config{}), newDriven(same, deltamw.Config{})}
			// Ticks fall, since nothing may depend on their order.
			tick := uint32(1000)
			for _, host := range []*pluginhost.Host{same, other, same, nil, same} {
				ends[restarting] = newDriven(host, deltamw.Config{})
				split := ends[1].link.Stats().ReceivedSplit
				for range 3 {
					tick--
					testkit.NoError(t, ends[0].link.Publish(tick, fixture.StateAt(tick)))
					exchange(ends[0], ends[1], time.Second)
					wantTick(t, ends[1], tick)
				}
				if used := ends[1].link.Stats().ReceivedSplit > split; used != (host == same) {
					t.Fatalf("at tick %d, the plugin was used: %v", tick, used)
				}
			}
		})
	}
}

func TestNeedlessRepeatIsNotDelivered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := fixture.Embed(t, fixture.Units{}, pluginhost.Options{})
		a, b := newDriven(host, deltamw.Config{}), newDriven(host, deltamw.Config{})
		exchange(a, b, time.Second)
		testkit.NoError(t, a.link.Publish(1, fixture.StateAt(1)))
		exchange(a, b, time.Second)
		wantTick(t, b, 1)
		testkit.NoError(t, b.Publish(reportStream, 1, []byte{0}))
		exchange(a, b, time.Second)
		if _, again := b.link.Take(); again || a.link.Stats().SentWhole != 1 {
			t.Errorf("delivered again: %v, sender: %+v", again, a.link.Stats())
		}
	})
}

func TestBadStatesFromThePeerLeaveThePluginInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := fixture.Embed(t, fixture.Units{}, pluginhost.Options{})
		a, b := newDriven(host, deltamw.Config{}), newDriven(host, deltamw.Config{})
		exchange(a, b, time.Second)
		wrongSum := testkit.Must(host.Pack(t.Context(), fixture.StateAt(0)))
		wrongSum[1]++
		for i, state := range [][]byte{wrongSum, {}, {1}, {200, 1}, wrongSum[:20]} {
			b.link = host.NewLink(b.Endpoint, fixture.World, nil)
			testkit.NoError(t, a.Publish(packedStream, 0, state))
			exchange(a, b, time.Second)
			if _, ok := b.link.Take(); ok || b.link.Stats().Unjoined != 1 {
				t.Errorf("state %d: delivered %v, %+v", i, ok, b.link.Stats())
			}
		}
		if s := host.Stats(); s.Failures != 0 || s.Err != nil {
			t.Errorf("%+v", s)
		}
	})
}

func TestPeerCannotChooseTheTrial(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := fixture.Embed(t, fixture.Units{}, pluginhost.Options{})
		a, b := newDriven(host, deltamw.Config{}), newDriven(host, deltamw.Config{})
		exchange(a, b, time.Second)
		wrongSum := testkit.Must(host.Pack(t.Context(), fixture.StateAt(0)))
		wrongSum[1]++
		// The encoder takes units that are out of order, and cannot give them back.
		disordered := slices.Concat([]byte{0}, fixture.StateAt(0)[fixture.UnitSize:], fixture.StateAt(0)[:fixture.UnitSize])
		for _, state := range [][]byte{wrongSum, disordered} {
			testkit.NoError(t, a.Publish(packedStream, 0, state))
			exchange(a, b, time.Second)
		}
		if s := host.Stats(); s.Failures != 0 || s.Err != nil || s.Split != 2 {
			t.Errorf("%+v", s)
		}
	})
}

func TestStateFromBeforeTheHandshakeIsNotSentOnceReplaced(t *testing.T) {
	withEitherHost(t, func(t *testing.T, start newHost) {
		host := start(t, fixture.Units{}, pluginhost.Options{})
		a, b := newDriven(host, deltamw.Config{}), newDriven(host, deltamw.Config{})
		testkit.NoError(t, a.link.Publish(1, fixture.StateAt(1)))
		shakeHands(a, b)
		testkit.NoError(t, a.link.Publish(2, fixture.StateAt(2)))
		exchange(a, b, time.Second)
		wantTick(t, b, 2)
		if fulls := a.Stats().Fulls.Total(); fulls != 1 {
			t.Errorf("%d full snapshots", fulls)
		}
	})
}

func TestStateFromBeforeTheHandshakeArrivesIfTheNextIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := fixture.Embed(t, fixture.Units{}, pluginhost.Options{})
		config := deltamw.Config{Limits: deltamw.Limits{Snapshot: 2 * len(fixture.StateAt(1))}}
		a, b := newDriven(host, config), newDriven(host, config)
		testkit.NoError(t, a.link.Publish(1, fixture.StateAt(1)))
		shakeHands(a, b)
		testkit.WantError(t, a.link.Publish(2, make([]byte, config.Limits.Snapshot+1)), deltamw.ErrTooLarge)
		exchange(a, b, time.Second)
		wantTick(t, b, 1)
	})
}

// shakeHands stops as soon as a knows its peer, and before it can send a snapshot.
func shakeHands(a, b *driven) {
	for agreed := ""; agreed == ""; agreed, _ = a.Codec(packedStream) {
		carry(a, b)
		carry(b, a)
	}
}

func TestPeerThatRestartsWithAnotherPluginGetsNoOldState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		same := fixture.Embed(t, fixture.Units{}, pluginhost.Options{})
		a := newDriven(same, deltamw.Config{})
		var tick uint32
		for _, host := range []*pluginhost.Host{same, nil, same, nil} {
			b := newDriven(host, deltamw.Config{})
			for range 2 {
				for range 250 {
					exchange(a, b, time.Millisecond)
					if m, ok := b.link.Take(); ok && m.Tick != tick {
						t.Fatalf("at tick %d came tick %d", tick, m.Tick)
					}
				}
				tick++
				testkit.NoError(t, a.link.Publish(tick, fixture.StateAt(tick)))
			}
			exchange(a, b, time.Second)
			wantTick(t, b, tick)
		}
	})
}
