// Package transporttest checks that an adapter keeps the contract of
// [transport.Channel] and [transport.Listener].
package transporttest

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/tickdelta/tickdelta/transport"
)

// Adapter describes what to test. Set Pair, or Listen and Dial. The network
// between the ends must lose nothing unless it is flooded. The suite closes
// what these functions return; they clean up the rest with t.Cleanup.
type Adapter struct {
	// Pair returns two connected channels.
	Pair func(t *testing.T) (a, b transport.Channel)
	// Listen returns a new listener.
	Listen func(t *testing.T) transport.Listener
	// Dial connects to the address of such a listener, before anyone accepts.
	Dial func(t *testing.T, address string) transport.Channel

	// Reliable and Unreliable say which lanes both ends have, or soon will.
	Reliable, Unreliable bool
	// SilentClose is set if Close does not tell the peer.
	SilentClose bool
	// Background names functions of goroutines that a library never stops, as
	// they appear in a stack trace. Any other goroutine left behind is a leak.
	Background []string
}

type check[T any] struct {
	name    string
	applies bool
	run     func(*testing.T, T)
}

// Run runs the suite as subtests of t, which must not be parallel. With Listen
// and Dial, each check of a channel runs once from each end.
func Run(t *testing.T, adapter Adapter) {
	t.Helper()
	listens := adapter.Listen != nil && adapter.Dial != nil
	if listens == (adapter.Pair != nil) || len(adapter.lanes()) == 0 {
		t.Fatal("transporttest: an Adapter needs a lane, and either Pair or Listen and Dial")
	}
	for _, c := range channelChecks(adapter) {
		if !c.applies {
			continue
		}
		adapter.subtest(t, c.name, func(t *testing.T) { c.run(t, adapter.connect(t)) })
		if listens {
			adapter.subtest(t, c.name+"FromServer", func(t *testing.T) {
				p := adapter.connect(t)
				p.a, p.b = p.b, p.a
				c.run(t, p)
			})
		}
	}
	for _, c := range listenerChecks(listens) {
		if c.applies {
			adapter.subtest(t, c.name, func(t *testing.T) { c.run(t, adapter.listen(t)) })
		}
	}
}

func (ad Adapter) subtest(t *testing.T, name string, run func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		ignore := []goleak.Option{goleak.IgnoreCurrent()}
		for _, function := range ad.Background {
			ignore = append(ignore, goleak.IgnoreAnyFunction(function))
		}
		// Registered first, so that it runs after every other clean-up.
		t.Cleanup(func() {
			var leak error
			if !eventually(func() bool { leak = goleak.Find(ignore...); return leak == nil }) {
				t.Error(leak)
			}
		})
		run(t)
	})
}

func (ad Adapter) lanes() []transport.Lane {
	var lanes []transport.Lane
	if ad.Reliable {
		lanes = append(lanes, transport.Reliable)
	}
	if ad.Unreliable {
		lanes = append(lanes, transport.Unreliable)
	}
	return lanes
}

// pair is two connected ends with all their lanes open.
type pair struct {
	Adapter
	a, b transport.Channel
}

func (ad Adapter) connect(t *testing.T) pair {
	t.Helper()
	p := pair{Adapter: ad}
	if ad.Pair != nil {
		p.a, p.b = ad.Pair(t)
		t.Cleanup(func() { closeTogether(p.a, p.b) })
	} else {
		p.a, p.b = ad.listen(t).join(t)
	}
	for _, lane := range ad.lanes() {
		if !eventually(func() bool { return p.a.Limits().Of(lane) > 0 && p.b.Limits().Of(lane) > 0 }) {
			t.Fatalf("the %v lane never appeared", lane)
		}
	}
	return p
}
