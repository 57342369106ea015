package pluginhost_test

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/plugins/internal/fixture"
	"github.com/tickdelta/tickdelta/plugins/pluginhost"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

func TestFaultCostsOnlyCompression(t *testing.T) {
	for name, act := range embeddedFaults {
		for end, where := range []string{"sender", "receiver"} {
			t.Run(name+" at the "+where, func(t *testing.T) {
				withEitherHost(t, func(t *testing.T, start newHost) {
					var faults [2]fault
					m := fixture.NewMatch(t, start(t, faulty(&faults[0]), pluginhost.Options{}), start(t, faulty(&faults[1]), pluginhost.Options{}), fixture.Network)
					m.Play(60)
					before := m.Sender.Stats()
					m.LongestGap()

					faults[end].Store(&act)
					m.Play(20)
					// The sender waits out the deadline. The receiver must also ask, as for a resync.
					if gap, most := m.LongestGap(), 50*time.Millisecond+time.Duration(end)*fixture.RoundTrip+2*fixture.TickTime; gap > most {
						t.Errorf("the fault left a gap of %v, want at most %v", gap, most)
					}
					m.Play(400)
					if gap := m.LongestGap(); gap > fixture.TickTime {
						t.Errorf("a lasting fault left a further gap of %v", gap)
					}
					if err := m.Sender.Link().Stats().Err; !errors.Is(err, pluginhost.ErrUnavailable) {
						t.Errorf("the sender's link says %v", err)
					}

					faults[end].Store(nil)
					m.Play(600)
					split := m.Receiver.Link().Stats().ReceivedSplit
					m.Play(50)
					if got := m.Receiver.Link().Stats().ReceivedSplit - split; got != 50 {
						t.Errorf("%d of the last 50 ticks went through the plugin", got)
					}
					after := m.Sender.Stats()
					if after.Resyncs.Total() != before.Resyncs.Total() {
						t.Errorf("the stream resynced")
					}
					// Each line of descent opens each form once, and there is one line for each tick of a round trip.
					const lines = uint64(fixture.RoundTrip/fixture.TickTime) + 1
					if fulls := after.Fulls.Total() - before.Fulls.Total(); fulls > 2*lines {
						t.Errorf("%d full snapshots", fulls)
					}
					m.Converge()
				})
			})
		}
	}
}

func TestRestartsBackOff(t *testing.T) {
	withEitherHost(t, func(t *testing.T, start newHost) {
		var crashes []time.Time
		host := start(t, fixture.Units{BeforeJoin: func() bool { crashes = append(crashes, time.Now()); panic("oh no") }}, pluginhost.Options{MaxBackoff: time.Second})
		m := fixture.NewMatch(t, host, start(t, fixture.Units{}, pluginhost.Options{}), fixture.Network)
		m.Play(300)
		host.Close()
		for i, ms := range []int{100, 200, 400, 800, 1000, 1000} {
			want := time.Duration(ms) * time.Millisecond
			if got := crashes[i+1].Sub(crashes[i]); got < want || got > want+fixture.TickTime {
				t.Errorf("pause %d was %v, want %v", i, got, want)
			}
		}
	})
}

func TestSettleDoesNotWaitForAHungPlugin(t *testing.T) {
	withEitherHost(t, func(t *testing.T, start newHost) {
		release := make(chan struct{})
		defer close(release)
		host := start(t, fixture.Units{BeforeJoin: func() bool { <-release; return false }}, pluginhost.Options{})
		a, b := newDriven(host, deltamw.Config{}), newDriven(start(t, fixture.Units{}, pluginhost.Options{}), deltamw.Config{})
		exchange(a, b, time.Second)
		began := time.Now()
		testkit.NoError(t, a.link.Publish(1, fixture.StateAt(1)))
		synctest.Wait()
		testkit.NoError(t, a.link.Publish(2, fixture.StateAt(2)), a.link.Settle(t.Context()))
		if took, s := time.Since(began), a.link.Stats(); took != deadline || s.SentWhole != 2 {
			t.Errorf("after %v: %+v", took, s)
		}
	})
}

func TestLastStateReachesAReceiverThatRestartsWithItsPluginDown(t *testing.T) {
	withEitherHost(t, func(t *testing.T, start newHost) {
		var broken fault
		theirs := start(t, faulty(&broken), pluginhost.Options{})
		a, b := newDriven(start(t, fixture.Units{}, pluginhost.Options{}), deltamw.Config{}), newDriven(theirs, deltamw.Config{})
		exchange(a, b, time.Second)
		broken.Store(new(embeddedFaults["crash"]))
		for tick := range uint32(9) {
			testkit.NoError(t, a.link.Publish(tick, fixture.StateAt(tick)))
			exchange(a, b, time.Second)
			broken.Store(nil)
		}
		if s := b.link.Stats(); s.Unjoined != 1 || s.ReceivedSplit == 0 {
			t.Fatalf("before the restart: %+v", s)
		}
		// The new receiver's first report has the same count of losses as the old one's last.
		theirs.Close()
		b = newDriven(theirs, deltamw.Config{})
		exchange(a, b, time.Second)
		wantTick(t, b, 8)
	})
}

func TestFlakyPluginsOnABadNetwork(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			withEitherHost(t, func(t *testing.T, start newHost) {
				flaky := func(period uint64) *pluginhost.Host {
					calls := seed
					acts := []func() bool{embeddedFaults["crash"], embeddedFaults["slow"], embeddedFaults["wrong"]}
					return start(t, fixture.Units{BeforeJoin: func() bool {
						calls++
						return calls%period == 0 && acts[calls/period%3]()
					}}, pluginhost.Options{MaxBackoff: 200 * time.Millisecond})
				}
				bad := netsim.Config{Seed: seed, Delay: fixture.RoundTrip / 2, Loss: 0.15, Reorder: 0.1}
				m := fixture.NewMatch(t, flaky(53), flaky(17), bad)
				for burst := range 150 {
					m.Play(burst % 9)
					m.Step()
				}
				if s := m.Receiver.Link().Stats(); s.ReceivedSplit < 100 || s.ReceivedWhole < 100 || s.Unjoined < 5 {
					t.Errorf("too little happened: %+v", s)
				}
			})
		})
	}
}

func TestMatchOutlivesItsHosts(t *testing.T) {
	withEitherHost(t, func(t *testing.T, start newHost) {
		sender, receiver := start(t, fixture.Units{}, pluginhost.Options{}), start(t, fixture.Units{}, pluginhost.Options{})
		m := fixture.NewMatch(t, sender, receiver, fixture.Network)
		m.StepUntilSplit()
		receiver.Close()
		m.Step()
		sender.Close()
		m.Step()
		if _, err := sender.Pack(t.Context(), fixture.StateAt(0)); !errors.Is(err, pluginhost.ErrUnavailable) {
			t.Errorf("Pack after Close: %v", err)
		}
	})
}
