package pluginhost_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/plugins/internal/fixture"
	"github.com/tickdelta/tickdelta/plugins/pluginhost"
)

func TestDeclinedSnapshotsStayDeltas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := fixture.Embed(t, fixture.Units{}, pluginhost.Options{})
		m := fixture.NewMatch(t, host, fixture.Embed(t, fixture.Units{}, pluginhost.Options{}), fixture.Network)
		mixed := func(period int) {
			for i := range 140 {
				m.Publish(fixture.Declined * uint32(1-min(i%period, 1)))
				time.Sleep(fixture.TickTime)
			}
		}
		// The plugin proves its worth first, since many changes of form outweigh its gain.
		m.Play(200)
		mixed(14)
		before := m.Sender.Stats()
		mixed(14)
		m.Converge()
		after := m.Sender.Stats()
		if mean := (after.PayloadBytes - before.PayloadBytes) / 140; mean > 55 || after.Fulls != before.Fulls {
			t.Errorf("a payload takes %d bytes, with %d full snapshots", mean, after.Fulls.Total()-before.Fulls.Total())
		}
		if s := host.Stats(); s.Declined < 20 || s.Failures != 0 || s.Err != nil {
			t.Errorf("host: %+v", s)
		}
		for range 4 {
			mixed(4)
		}
		testkit.WantError(t, m.Sender.Link().Stats().Err, pluginhost.ErrNoGain)
	})
}

func TestHeaderBypassesTheEncoder(t *testing.T) {
	withEitherHost(t, func(t *testing.T, start newHost) {
		var broken fault
		a, b := newDriven(start(t, fixture.Units{}, pluginhost.Options{}), deltamw.Config{}), newDriven(start(t, faulty(&broken), pluginhost.Options{}), deltamw.Config{})
		exchange(a, b, time.Second)
		for tick := range uint32(40) {
			broken.Store(nil)
			if tick == 10 {
				broken.Store(new(embeddedFaults["crash"]))
			}
			header := bytes.Repeat([]byte{byte(tick)}, 1+int(tick%3))
			state := slices.Concat(header, fixture.StateAt(tick))
			testkit.NoError(t, a.link.PublishWithHeader(tick, state, len(header)))
			exchange(a, b, 100*time.Millisecond)
			if m, _ := b.link.Take(); !bytes.Equal(m.Bytes, state) {
				t.Fatalf("tick %d came with %x", tick, m.Bytes)
			}
		}
		if s := b.link.Stats(); s.ReceivedSplit < 30 || s.Unjoined != 1 {
			t.Errorf("%+v", s)
		}
		for _, size := range []int{-1, 128} {
			if err := a.link.PublishWithHeader(0, fixture.StateAt(0), size); !errors.Is(err, deltamw.ErrTooLarge) {
				t.Errorf("a header of %d bytes: %v", size, err)
			}
		}
	})
}

func TestLimitsOfTheConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := run(t, fixture.Units{}, pluginhost.Options{})
		config := deltamw.Config{Limits: deltamw.Limits{Snapshot: len(fixture.StateAt(0)) + 1}}
		a, b := newDriven(host, config), newDriven(host, config)
		exchange(a, b, time.Second)
		testkit.NoError(t, a.link.Publish(1, fixture.StateAt(1)))
		exchange(a, b, time.Second)
		wantTick(t, b, 1) // Its fields were too large, and it was not.

		testkit.NoError(t, a.link.Publish(2, append(fixture.StateAt(2), 99, 0, 0, 0, 0, 0, 0, 0, 0, 0)))
		exchange(a, b, time.Second)
		if err := a.link.Publish(3, fixture.StateAt(3)); !errors.Is(err, deltamw.ErrTooLarge) || !strings.Contains(err.Error(), "tick 2") {
			t.Errorf("after a snapshot that was too large: %v", err)
		}
		exchange(a, b, time.Second)
		wantTick(t, b, 3)
	})
}

func TestCompressionThatIsOffStaysOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := fixture.Embed(t, fixture.Units{}, pluginhost.Options{})
		a, b := newDriven(host, deltamw.Config{}), newDriven(host, deltamw.Config{Codecs: []codec.Codec{codec.Raw()}})
		exchange(a, b, time.Second)
		testkit.NoError(t, a.link.Publish(1, fixture.StateAt(1)), b.link.Publish(2, fixture.StateAt(2)))
		exchange(a, b, time.Second)
		wantTick(t, b, 1)
		wantTick(t, a, 2)
		if calls := host.Stats().Calls; calls != 0 {
			t.Errorf("%d calls", calls)
		}
	})
}
