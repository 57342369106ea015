package deltamw

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/terms"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

func TestADuplicateIsAckedAgainAndNotInstalledAgain(t *testing.T) {
	for _, delivery := range []Delivery{Latest, Arrival} {
		p := version1.newPair(t)
		f := newForger(p, delivery)
		opening, delta := f.opening(8), f.delta(9, 8)
		f.feed(opening, 8, answer{ack: 8})
		f.feed(opening, 8, answer{ack: 8})
		f.feed(delta, 9, answer{ack: 9})
		f.feed(delta, 9, answer{ack: 9})
		stats := p.client.Stats()
		testkit.WantEqual(t, "installs", stats.Installed, 2)
		testkit.WantEqual(t, "duplicates", stats.Drops.Of(ReasonDuplicate), 2)
		testkit.WantEqual(t, "errors", stats.Errors, 0)
	}
}

func TestWhatDoesNotFitIsRefusedWhole(t *testing.T) {
	for name, c := range map[string]struct {
		message func(*forger) []byte
		want    error
	}{
		"another codec": {func(f *forger) []byte {
			return f.message(9, 9, func(id *wire.Identity) { id.Format ^= 1 })
		}, ErrFormat},
		"a delta of another epoch": {func(f *forger) []byte {
			return f.message(9, 8, func(id *wire.Identity) { id.Epoch = 7 })
		}, ErrChecksum},
		"another delivery": {func(f *forger) []byte {
			return f.message(9, 8, func(id *wire.Identity) { id.Delivery = wire.Arrival })
		}, ErrMalformed},
		"a reserved flag": {func(f *forger) []byte {
			message := f.delta(9, 8)
			message[0] |= 4
			return message
		}, ErrMalformed},
		"a cut header": {func(f *forger) []byte { return f.delta(9, 8)[:7] }, ErrMalformed},
	} {
		t.Run(name, func(t *testing.T) {
			p := version1.newPair(t)
			f := newForger(p, Latest)
			f.feed(f.opening(8), 8, answer{ack: 8})
			memory := p.client.Stats().Memory

			testkit.WantError(t, p.client.Handle(c.message(f), p.now), c.want)
			stats := p.client.Stats()
			testkit.WantEqual(t, "errors", stats.Errors, 1)
			testkit.WantEqual(t, "memory", stats.Memory, memory)
			testkit.WantEqual(t, "ack", f.answer().ack, 0)
			f.feed(f.delta(10, 8), 10, answer{ack: 10})
		})
	}
}

func TestNothingFromBeforeARestartIsTakenForNew(t *testing.T) {
	p := version1.newPair(t)
	old := p.next(scene(1))
	p.restart(p.client)
	p.client.Connect()
	p.offer(scene(2))
	p.run(3 * time.Second)
	p.wantCurrent()

	p.server.Reset(world)
	for range 3 {
		if err := p.client.Handle(old, p.now); err != nil {
			testkit.WantError(t, err, ErrChecksum)
		}
	}
	p.take(p.client)
	testkit.WantEqual(t, "installs", len(p.client.taken), 1)
}

func TestWaitingDeltasAreBounded(t *testing.T) {
	for name, limits := range map[string]Limits{"count": {WaitingDeltas: 3}, "bytes": {WaitingBytes: 3 * 64}} {
		t.Run(name, func(t *testing.T) {
			p := version1.newPair(t, Config{Limits: limits})
			f := newForger(p, Arrival)
			f.feed(f.opening(8), 8, answer{ack: 8})
			base := f.delta(9, 8)
			for target := uint64(10); target < 13; target++ {
				f.feed(f.delta(target, 9), 8, answer{})
			}
			f.feed(f.delta(13, 9), 8, answer{resyncs: 1})
			testkit.WantEqual(t, "drops", p.client.Stats().Drops.Of(ReasonWaitingFull), 1)

			p.deliver(p.client, base)
			if got := p.client.ticks(); !slices.Equal(got, []uint32{8, 9, 11, 12, 13}) {
				t.Errorf("the client saw ticks %v", got)
			}
		})
	}
}

func TestAStaleDeltaNeverWaitsAndNeverAsks(t *testing.T) {
	p := version1.newPair(t)
	f := newForger(p, Latest)
	f.feed(f.opening(8), 8, answer{ack: 8})
	f.delta(9, 8)
	stale := f.delta(10, 9)
	f.feed(f.delta(11, 8), 11, answer{ack: 11})
	f.feed(stale, 11, answer{})
	p.now = p.now.Add(400 * time.Millisecond)
	testkit.WantEqual(t, "answer", f.answer(), answer{})
	stats := p.client.Stats()
	testkit.WantEqual(t, "stale drops", stats.Drops.Of(ReasonStale), 1)
	testkit.WantEqual(t, "missing baselines and errors", stats.MissingBaselines+stats.Errors, 0)
}

func TestAMissingBaselineEndsInAResync(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newPair(t)
		p.play(time.Second)
		p.client.loseBaselines()
		p.play(time.Second)
		p.run(oneWay)
		p.wantCurrent()
		stats := p.server.Stats()
		testkit.WantEqual(t, "resyncs", stats.Resyncs.Of(ReasonMissingBaseline), 1)
		testkit.WantBetween(t, "resync bytes", stats.ResyncBytes, 200, 600)
	})
}

func TestLatestReplacesUnsentAndUntakenState(t *testing.T) {
	p := version1.newPair(t)
	p.exchange(scene(1))
	p.offer(scene(2))
	p.offer(scene(3))
	p.client.busy = true
	p.deliver(p.client, p.emit(p.server))
	p.deliver(p.client, p.next(scene(4)))
	p.client.busy = false
	p.take(p.client)
	if got := p.client.ticks(); !slices.Equal(got, []uint32{1, 4}) {
		t.Errorf("the client saw ticks %v", got)
	}
	testkit.WantEqual(t, "superseded at the server", p.server.Stats().Drops.Of(ReasonSuperseded), 1)
	testkit.WantEqual(t, "superseded at the client", p.client.Stats().Drops.Of(ReasonSuperseded), 1)
}

func TestArrivalHandsOverALateDatagramMarkedLate(t *testing.T) {
	p := version1.newPair(t)
	f := newForger(p, Arrival)
	f.feed(f.opening(8), 8, answer{ack: 8})
	late, tooLate := f.delta(9, 8), f.delta(10, 8)
	f.feed(f.delta(11, 8), 11, answer{ack: 11})
	f.feed(f.delta(12, 11), 12, answer{ack: 12})

	f.feed(late, 9, answer{ack: 12})
	testkit.WantEqual(t, "late", p.client.taken[3].Late, true)
	testkit.WantEqual(t, "late", p.client.taken[2].Late, false)

	p.now = p.now.Add(250 * time.Millisecond)
	f.answer()
	f.feed(tooLate, 9, answer{})
}

func TestArrivalSendsEachDatagramOnceAndDropsTheOldestWhenFull(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newPair(t, Config{Limits: Limits{QueueBytes: 5 * (terms.MessageCost + len(scene(0)))}})
		for n := range uint32(8) {
			p.check(p.server.Post(sounds, n, scene(int(n))))
		}
		testkit.WantEqual(t, "drops", p.server.Stats().Drops.Of(ReasonQueueFull), 3)
		p.run(oneWay)
		p.server.lose = loseAll
		p.check(p.server.Post(sounds, 8, scene(8)))
		p.run(frameTime)
		p.server.lose = nil
		p.settle()
		if got := p.client.ticks(); !slices.Equal(got, []uint32{3, 4, 5, 6, 7}) {
			t.Errorf("the client saw ticks %v", got)
		}
	})
}

func (p *pair) send(stream StreamID, from, to int) {
	p.Helper()
	for n := from; n < to; n++ {
		p.check(p.server.Send(stream, scene(n)))
	}
}

// wantEvery wants the client to have taken exactly the scenes up to count, in order.
func (p *pair) wantEvery(count int) {
	p.Helper()
	testkit.WantEqual(p, "messages", len(p.client.taken), count)
	for n, m := range p.client.taken {
		if m.Delivery != Every || !bytes.Equal(m.Bytes, scene(n)) {
			p.Fatalf("message %d is %.12q, %v", n, m.Bytes, m.Delivery)
		}
	}
}

func TestEverySurvivesResyncsRefusalsAndReattaching(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		refusals := 0
		p := v.newPair(t, Config{}, Config{Install: func(m Message) error {
			if bytes.Equal(m.Bytes, scene(333)) && refusals < 3 {
				refusals++
				return ErrQueueFull
			}
			return nil
		}})
		for n := 0; n < 600; n += 5 {
			p.send(events, n, n+5)
			switch p.run(frameTime); n {
			case 100:
				p.server.Reset(events)
			case 200, 205, 400:
				p.reattach()
			case 500:
				p.client.loseBaselines()
			}
		}
		p.run(3 * time.Second)
		p.wantEvery(600)
		stats := p.server.Stats()
		testkit.WantEqual(t, "refusals", refusals, 3)
		testkit.WantBetween(t, "deltas", stats.Deltas, 400, 5000)
		testkit.WantEqual(t, "held", stats.QueuedBytes+stats.PendingRecords, 0)
	})
}

func TestAFullEveryQueueSaysSoAndDropsNothing(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newPair(t, Config{Limits: Limits{QueueBytes: 10 * (terms.MessageCost + len(scene(0)))}})
		p.client.busy = true
		p.send(events, 0, 10)
		p.run(2 * time.Minute)
		testkit.WantError(t, p.server.Send(events, scene(10)), ErrQueueFull, "QueueBytes")

		p.client.busy = false
		p.settle()
		p.send(events, 10, 20)
		p.settle()
		p.wantEvery(20)
		stats := p.server.Stats()
		testkit.WantEqual(t, "resyncs and retries", stats.Resyncs.Total()+stats.Retries, 0)
		testkit.WantEqual(t, "rejected calls", stats.Rejected, 1)
	})
}

func TestABurstOfEveryMessagesIsNotThrottledByTheRecords(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newPair(t)
		p.reconnect(netsim.Config{Delay: 300 * time.Millisecond})
		p.send(events, 0, 2000)
		p.run(300 * time.Millisecond)
		p.wantEvery(2000)
	})
}

func TestAnEveryStreamEndsWhenThePeerLostItsState(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newPair(t)
		p.send(events, 0, 3)
		p.settle()
		p.restart(p.client)
		p.client.Connect()
		p.send(events, 3, 6)
		p.settle()
		testkit.WantEqual(t, "messages", len(p.client.taken), 0)
		testkit.WantError(t, p.server.errs[0], ErrPeerRestarted)
		testkit.WantError(t, p.server.Send(events, scene(6)), ErrPeerRestarted, "stream 2")

		p.server.Reset(events)
		p.send(events, 0, 2)
		p.settle()
		p.wantEvery(2)
	})
}

func TestEveryStreamsKeepCallOrderAcrossTheConnection(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newPair(t)
		for n := range 300 {
			p.send(StreamID(10+n*n%7), n, n+1)
			if n%10 == 0 {
				p.run(frameTime)
			}
			if n == 150 {
				p.reattach()
			}
		}
		p.settle()
		p.wantEvery(300)
	})
}

func TestAStuckEveryStreamHoldsUpNoLatestStream(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newPair(t, Config{}, Config{Install: func(m Message) error {
			if m.Delivery == Every {
				return ErrQueueFull
			}
			return nil
		}})
		p.send(events, 0, 5)
		p.play(time.Second)
		p.run(oneWay)
		p.wantCurrent()
		testkit.WantBetween(t, "states", len(p.client.taken), 50, 60)
	})
}
