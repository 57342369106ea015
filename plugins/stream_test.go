package plugins

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

const roundTrip = 80 * time.Millisecond

var network = netsim.Config{Delay: roundTrip / 2}

func inBubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// fault is what an embedded encoder does at each join.
type fault = atomic.Pointer[func() bool]

func faulty(f *fault) units {
	return units{before: func() bool { act := f.Load(); return act != nil && (*act)() }}
}

var embeddedFaults = map[string]func() bool{
	"crash": func() bool { panic("oh no") },
	"hang":  func() bool { time.Sleep(3 * time.Second); return false },
	"slow":  func() bool { time.Sleep(70 * time.Millisecond); return false },
	"wrong": func() bool { return true },
}

func TestS23FaultCostsOnlyCompression(t *testing.T) {
	for name, act := range embeddedFaults {
		for end, where := range []string{"sender", "receiver"} {
			inBubble(t, name+" at the "+where, func(t *testing.T) {
				var faults [2]fault
				m := newMatch(t, embed(t, faulty(&faults[0]), Options{}), embed(t, faulty(&faults[1]), Options{}), network)
				m.play(60)
				before := m.sender.Stats()
				m.longestGap()

				faults[end].Store(&act)
				m.play(20)
				// The sender waits out the deadline. The receiver must also ask, as for a resync.
				if gap, most := m.longestGap(), 50*time.Millisecond+time.Duration(end)*roundTrip+2*tickTime; gap > most {
					t.Errorf("the fault left a gap of %v, want at most %v", gap, most)
				}
				m.play(400)
				if gap := m.longestGap(); gap > tickTime {
					t.Errorf("a lasting fault left a further gap of %v", gap)
				}
				if err := m.sender.Link().Stats().Err; !errors.Is(err, ErrUnavailable) {
					t.Errorf("the sender's link says %v", err)
				}

				faults[end].Store(nil)
				m.play(600)
				split := m.receiver.Link().Stats().ReceivedSplit
				m.play(50)
				if got := m.receiver.Link().Stats().ReceivedSplit - split; got != 50 {
					t.Errorf("%d of the last 50 ticks went through the plugin", got)
				}
				after := m.sender.Stats()
				if after.Resyncs.Total() != before.Resyncs.Total() {
					t.Errorf("the stream resynced")
				}
				// Each line of descent opens each form once, and there is one line for each tick of a round trip.
				const lines = uint64(roundTrip/tickTime) + 1
				if fulls := after.Fulls.Total() - before.Fulls.Total(); fulls > 2*lines {
					t.Errorf("%d full snapshots", fulls)
				}
				m.converge()
			})
		}
	}
}

func TestS23RestartsBackOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var crashes []time.Time
		host := embed(t, units{before: func() bool { crashes = append(crashes, time.Now()); panic("oh no") }}, Options{MaxBackoff: time.Second})
		m := newMatch(t, host, embed(t, units{}, Options{}), network)
		m.play(300)
		host.Close()
		for i, ms := range []int{100, 200, 400, 800, 1000, 1000} {
			want := time.Duration(ms) * time.Millisecond
			if got := crashes[i+1].Sub(crashes[i]); got < want || got > want+tickTime {
				t.Errorf("pause %d was %v, want %v", i, got, want)
			}
		}
	})
}

func TestS23PluginThatIsTooSlowForABatchRestsLongerEachTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log logBook
		var slow fault
		slow.Store(new(func() bool { time.Sleep(12 * time.Millisecond); return false }))
		host, theirs := embed(t, faulty(&slow), Options{Logger: log.logger()}), embed(t, units{}, Options{})
		var matches []*match
		for range 6 {
			matches = append(matches, newMatch(t, host, theirs, network))
		}
		for range 300 {
			for _, m := range matches {
				m.publish(0)
			}
			time.Sleep(tickTime)
		}
		// Five pauses from 100 ms take 3.1 s, and the sixth outlasts the match.
		if n := log.count("set aside"); n < 3 || n > 6 {
			t.Errorf("it was set aside %d times", n)
		}
		slow.Store(nil)
		matches[0].stepUntilSplit()
	})
}

func TestS23SettleDoesNotWaitForAHungPlugin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		host := embed(t, units{before: func() bool { <-release; return false }}, Options{})
		a, b := newDriven(host, deltamw.Config{}), newDriven(embed(t, units{}, Options{}), deltamw.Config{})
		exchange(a, b, time.Second)
		start := time.Now()
		must(0, a.link.Publish(1, stateAt(1)))
		synctest.Wait()
		must(0, errors.Join(a.link.Publish(2, stateAt(2)), a.link.Settle(t.Context())))
		if took, s := time.Since(start), a.link.Stats(); took != host.options.Deadline || s.SentWhole != 2 {
			t.Errorf("after %v: %+v", took, s)
		}
	})
}

func TestLastStateReachesAReceiverThatRestartsWithItsPluginDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var broken fault
		theirs := embed(t, faulty(&broken), Options{})
		a, b := newDriven(embed(t, units{}, Options{}), deltamw.Config{}), newDriven(theirs, deltamw.Config{})
		exchange(a, b, time.Second)
		broken.Store(new(embeddedFaults["crash"]))
		for tick := range uint32(9) {
			must(0, a.link.Publish(tick, stateAt(tick)))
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
		inBubble(t, fmt.Sprint("seed ", seed), func(t *testing.T) {
			flaky := func(period uint64) *Host {
				calls := seed
				acts := []func() bool{embeddedFaults["crash"], embeddedFaults["slow"], embeddedFaults["wrong"]}
				return embed(t, units{before: func() bool {
					calls++
					return calls%period == 0 && acts[calls/period%3]()
				}}, Options{MaxBackoff: 200 * time.Millisecond})
			}
			bad := netsim.Config{Seed: seed, Delay: roundTrip / 2, Loss: 0.15, Reorder: 0.1}
			m := newMatch(t, flaky(53), flaky(17), bad)
			for burst := range 150 {
				m.play(burst % 9)
				m.step()
			}
			if s := m.receiver.Link().Stats(); s.ReceivedSplit < 100 || s.ReceivedWhole < 100 || s.Unjoined < 5 {
				t.Errorf("too little happened: %+v", s)
			}
		})
	}
}

func TestDeclinedSnapshotsStayDeltas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := embed(t, units{}, Options{})
		m := newMatch(t, host, embed(t, units{}, Options{}), network)
		mixed := func() {
			for i := range 140 {
				m.publish(declined * uint32(1-min(i%7, 1)))
				time.Sleep(tickTime)
			}
		}
		mixed()
		before := m.sender.Stats()
		mixed()
		m.converge()
		after := m.sender.Stats()
		if mean := (after.PayloadBytes - before.PayloadBytes) / 140; mean > 60 || after.Fulls != before.Fulls {
			t.Errorf("a payload takes %d bytes, with %d full snapshots", mean, after.Fulls.Total()-before.Fulls.Total())
		}
		if s := host.Stats(); s.Declined < 38 || s.Failures != 0 || s.Err != nil {
			t.Errorf("host: %+v", s)
		}
	})
}

func TestEndsWithoutTheSamePluginSaySo(t *testing.T) {
	for _, c := range []struct{ name, sender, receiver, want string }{
		{"other version", "1", "2", `the peer "plugin:units@2:`},
		{"none at the receiver", "1", "", "the peer none"},
		{"none at the sender", "", "1", "this end has none"},
	} {
		inBubble(t, c.name, func(t *testing.T) {
			var log logBook
			start := func(version string) *Host {
				if version == "" {
					return nil
				}
				return embed(t, units{version: version}, Options{Logger: log.logger()})
			}
			m := newMatch(t, start(c.sender), start(c.receiver), network)
			m.play(100)
			m.converge()
			if s := m.sender.Link().Stats(); !errors.Is(s.Err, ErrMismatch) || !strings.Contains(s.Err.Error(), c.want) || s.SentSplit != 0 {
				t.Errorf("sender: %+v", s)
			}
			if err := m.receiver.Link().Stats().Err; !errors.Is(err, ErrMismatch) {
				t.Errorf("receiver: %v", err)
			}
			if n, want := log.count("goes without the plugin"), len(c.sender+c.receiver); n != want {
				t.Errorf("logged %d times, want %d", n, want)
			}
			if s := m.sender.Stats(); s.PayloadBytes > s.PublishedBytes/8 {
				t.Errorf("%d bytes went as %d", s.PublishedBytes, s.PayloadBytes)
			}
		})
	}
}

// driven is an Endpoint and its Link, as a game with its own loop has them.
type driven struct {
	*deltamw.Endpoint
	link *Link
	// others has the messages that were not the link's.
	others []deltamw.StreamID
}

func newDriven(host *Host, config deltamw.Config) *driven {
	end := must(deltamw.NewEndpoint(host.Configure(config, world)))
	end.Connect()
	return &driven{Endpoint: end, link: host.NewLink(end, world, nil)}
}

// exchange runs both ends for a while, over a perfect network.
func exchange(a, b *driven, duration time.Duration) {
	for end := time.Now().Add(duration); time.Now().Before(end); time.Sleep(4 * time.Millisecond) {
		for _, pair := range [][2]*driven{{a, b}, {b, a}} {
			from, to := pair[0], pair[1]
			for packet := range from.Outgoing(time.Now()) {
				_ = to.Handle(packet.Bytes, time.Now()) // A restarted end refuses what was meant for the old one.
			}
			for m := range to.Incoming() {
				if to.link == nil || !to.link.Handle(m) {
					to.others = append(to.others, m.Stream)
				}
			}
		}
	}
}

func wantTick(t *testing.T, at *driven, tick uint32) {
	t.Helper()
	if m, ok := at.link.Take(); !ok || m.Tick != tick || m.Stream != world || !bytes.Equal(m.Bytes, stateAt(tick)) {
		t.Fatalf("got tick %d (%v), want the state of tick %d", m.Tick, ok, tick)
	}
}

func TestPeerThatKnowsNothingOfPluginsSeesOnlyItsStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, plain := newDriven(embed(t, units{}, Options{}), deltamw.Config{}), newDriven(nil, deltamw.Config{})
		plain.link = nil
		for tick := range uint32(3) {
			must(0, errors.Join(ours.link.Publish(tick, stateAt(tick)), plain.Publish(world, tick, stateAt(tick))))
			exchange(ours, plain, time.Second)
			wantTick(t, ours, tick)
		}
		if want := []deltamw.StreamID{world, world, world}; !slices.Equal(plain.others, want) {
			t.Errorf("it got messages on the streams %v", plain.others)
		}
	})
}

func TestEitherEndRestartsWithAnotherPlugin(t *testing.T) {
	for restarting, name := range []string{"sender", "receiver"} {
		inBubble(t, name, func(t *testing.T) {
			same, other := embed(t, units{}, Options{}), embed(t, units{version: "2"}, Options{})
			ends := [...]*driven{newDriven(same, deltamw.Config{}), newDriven(same, deltamw.Config{})}
			// Ticks fall, since nothing may depend on their order.
			tick := uint32(1000)
			for _, host := range []*Host{same, other, same, nil, same} {
				ends[restarting] = newDriven(host, deltamw.Config{})
				split := ends[1].link.Stats().ReceivedSplit
				for range 3 {
					tick--
					must(0, ends[0].link.Publish(tick, stateAt(tick)))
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

func TestHeaderBypassesTheEncoder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var broken fault
		a, b := newDriven(embed(t, units{}, Options{}), deltamw.Config{}), newDriven(embed(t, faulty(&broken), Options{}), deltamw.Config{})
		exchange(a, b, time.Second)
		for tick := range uint32(40) {
			if broken.Store(nil); tick == 10 {
				broken.Store(new(embeddedFaults["crash"]))
			}
			header := bytes.Repeat([]byte{byte(tick)}, 1+int(tick%3))
			state := slices.Concat(header, stateAt(tick))
			must(0, a.link.PublishWithHeader(tick, state, len(header)))
			exchange(a, b, 100*time.Millisecond)
			if m, _ := b.link.Take(); !bytes.Equal(m.Bytes, state) {
				t.Fatalf("tick %d came with %x", tick, m.Bytes)
			}
		}
		if s := b.link.Stats(); s.ReceivedSplit < 30 || s.Unjoined != 1 {
			t.Errorf("%+v", s)
		}
		for _, size := range []int{-1, 128} {
			if err := a.link.PublishWithHeader(0, stateAt(0), size); !errors.Is(err, deltamw.ErrTooLarge) {
				t.Errorf("a header of %d bytes: %v", size, err)
			}
		}
	})
}

func TestNeedlessRepeatIsNotDelivered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := embed(t, units{}, Options{})
		a, b := newDriven(host, deltamw.Config{}), newDriven(host, deltamw.Config{})
		exchange(a, b, time.Second)
		must(0, a.link.Publish(1, stateAt(1)))
		exchange(a, b, time.Second)
		wantTick(t, b, 1)
		must(0, b.Publish(world+reportOffset, 1, []byte{0}))
		exchange(a, b, time.Second)
		if _, again := b.link.Take(); again || a.link.Stats().SentWhole != 1 {
			t.Errorf("delivered again: %v, sender: %+v", again, a.link.Stats())
		}
	})
}

func TestLimitsOfTheConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := embed(t, units{}, Options{})
		config := deltamw.Config{Limits: deltamw.Limits{Snapshot: len(stateAt(0)) + 1}}
		a, b := newDriven(host, config), newDriven(host, config)
		exchange(a, b, time.Second)
		must(0, a.link.Publish(1, stateAt(1)))
		exchange(a, b, time.Second)
		wantTick(t, b, 1) // Its fields were too large, and it was not.

		must(0, a.link.Publish(2, append(stateAt(2), 99, 0, 0, 0, 0, 0, 0, 0, 0, 0)))
		exchange(a, b, time.Second)
		if err := a.link.Publish(3, stateAt(3)); !errors.Is(err, deltamw.ErrTooLarge) || !strings.Contains(err.Error(), "tick 2") {
			t.Errorf("after a snapshot that was too large: %v", err)
		}
		exchange(a, b, time.Second)
		wantTick(t, b, 3)
	})
}

func TestCompressionThatIsOffStaysOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := embed(t, units{}, Options{})
		a, b := newDriven(host, deltamw.Config{}), newDriven(host, deltamw.Config{Codecs: []codec.Codec{codec.Raw()}})
		exchange(a, b, time.Second)
		must(0, errors.Join(a.link.Publish(1, stateAt(1)), b.link.Publish(2, stateAt(2))))
		exchange(a, b, time.Second)
		wantTick(t, b, 1)
		wantTick(t, a, 2)
		if calls := host.Stats().Calls; calls != 0 {
			t.Errorf("%d calls", calls)
		}
	})
}

func TestBadStatesFromThePeerLeaveThePluginInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := embed(t, units{}, Options{})
		a, b := newDriven(host, deltamw.Config{}), newDriven(host, deltamw.Config{})
		exchange(a, b, time.Second)
		wrongSum := must(host.Pack(t.Context(), stateAt(0)))
		wrongSum[1]++
		for i, state := range [][]byte{wrongSum, {}, {1}, {200, 1}, wrongSum[:20]} {
			b.link = host.NewLink(b.Endpoint, world, nil)
			must(0, a.Publish(world+packedOffset, 0, state))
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
		host := embed(t, units{}, Options{})
		a, b := newDriven(host, deltamw.Config{}), newDriven(host, deltamw.Config{})
		exchange(a, b, time.Second)
		wrongSum := must(host.Pack(t.Context(), stateAt(0)))
		wrongSum[1]++
		// The encoder takes units that are out of order, and cannot give them back.
		disordered := slices.Concat([]byte{0}, stateAt(0)[unitSize:], stateAt(0)[:unitSize])
		for _, state := range [][]byte{wrongSum, disordered} {
			must(0, a.Publish(world+packedOffset, 0, state))
			exchange(a, b, time.Second)
		}
		if s := host.Stats(); s.Failures != 0 || s.Err != nil || s.Split != 2 {
			t.Errorf("%+v", s)
		}
	})
}

func TestConnKeepsItsOtherStreamsAndEndsInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := embed(t, units{before: func() bool { time.Sleep(45 * time.Millisecond); return false }}, Options{})
		near, far, _ := netsim.NewPipe(lanes, netsim.Config{Delay: time.Millisecond})
		var installed []deltamw.StreamID
		hooked := deltamw.Config{Install: func(m deltamw.Message) error { installed = append(installed, m.Stream); return nil }}
		a, b := must(host.Wrap(near, deltamw.Config{}, world)), must(host.Wrap(far, hooked, world))
		defer b.Close()
		must(0, a.Handshake(t.Context()))
		for _, err := range []error{a.Send(world, nil), a.SendContext(t.Context(), world+1, nil), a.Post(world+2, 0, nil), a.Publish(world+1, 0, nil)} {
			if !errors.Is(err, deltamw.ErrDelivery) {
				t.Errorf("using one of the plugin's streams: %v", err)
			}
		}
		brief, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := b.Receive(brief); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("with nothing to receive: %v", err)
		}

		must(0, errors.Join(a.Publish(world+3, 1, []byte("hello")), a.Publish(world, 7, stateAt(7)), a.Flush(t.Context()), a.Close()))
		time.Sleep(time.Second)
		if m := must(b.Receive(t.Context())); m.Stream != world+3 || string(m.Bytes) != "hello" {
			t.Errorf("first came %+v", m)
		}
		if m, err := b.Receive(t.Context()); err != nil || !bytes.Equal(m.Bytes, stateAt(7)) {
			t.Errorf("second came tick %d, %v", m.Tick, err)
		}
		if _, err := b.Receive(t.Context()); !errors.Is(err, deltamw.ErrPeerClosed) {
			t.Errorf("last came %v", err)
		}
		if !slices.Equal(installed, []deltamw.StreamID{world + 3}) {
			t.Errorf("Install saw the streams %v", installed)
		}
	})
}

func TestResetSendsAFullSnapshot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := embed(t, units{}, Options{})
		m := newMatch(t, host, host, network)
		m.stepUntilSplit()
		m.mu.Lock()
		m.newest-- // The new epoch opens with the newest state again.
		m.mu.Unlock()
		m.sender.Reset(world)
		m.converge()
		if n := m.sender.Stats().Resyncs.Of(deltamw.ReasonReset); n != 1 {
			t.Errorf("%d resyncs", n)
		}
	})
}

func TestMatchOutlivesItsHosts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sender, receiver := embed(t, units{}, Options{}), embed(t, units{}, Options{})
		m := newMatch(t, sender, receiver, network)
		m.stepUntilSplit()
		receiver.Close()
		m.step()
		sender.Close()
		m.step()
		if _, err := sender.Pack(t.Context(), stateAt(0)); !errors.Is(err, ErrUnavailable) {
			t.Errorf("Pack after Close: %v", err)
		}
	})
}
