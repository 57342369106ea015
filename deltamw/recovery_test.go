package deltamw

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/internal/trace"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

func TestAReattachedStreamGoesOnWithADelta(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		for _, lanes := range []transport.Limits{datagramLane, streamLane, bothLanes} {
			p := v.newPair(t)
			p.play(time.Second)
			p.server.lose, p.client.lose = loseAll, loseAll
			p.play(5 * time.Second)
			fulls := p.server.Stats().Fulls

			p.server.lose, p.client.lose = nil, nil
			p.check(errors.Join(p.server.Reattach(lanes, p.now), p.client.Reattach(lanes, p.now)))
			p.run(4 * oneWay)
			p.wantCurrent()
			testkit.WantEqual(t, "fulls", p.server.Stats().Fulls, fulls)
			converged := p.client.Stats().ConvergeTime
			testkit.WantEqual(t, "convergences", converged.Count, 1)
			testkit.WantBetween(t, "time to converge", converged.Sum, oneWay, 4*oneWay)
		}
	})
}

func TestAfterEitherEndLostItsStateTheFirstSnapshotIsFull(t *testing.T) {
	for _, name := range []string{"client", "server"} {
		t.Run(name, func(t *testing.T) {
			p := version1.newPair(t)
			p.play(time.Second)
			if name == "client" {
				p.restart(p.client)
			} else {
				p.restart(p.server)
			}
			p.reattach()
			var sent []wire.Snapshot
			p.server.lose = func(packet Packet) bool {
				if p.has(packet, wire.KindSnapshot) {
					sent = append(sent, p.snapshotIn(packet.Bytes))
				}
				return false
			}
			p.play(time.Second)
			p.run(oneWay)
			p.wantCurrent()
			testkit.WantEqual(t, "the first is full", sent[0].Full, true)
			testkit.WantEqual(t, "the last is full", sent[len(sent)-1].Full, false)
			testkit.WantEqual(t, "missing baselines", p.client.Stats().MissingBaselines, 0)
		})
	}
}

func TestAProbeFindsWhatTheReceiverHoldsWhenAcksStop(t *testing.T) {
	p := version1.newPair(t, Config{Lanes: streamLane})
	p.client.lose = func(packet Packet) bool { return p.has(packet, wire.KindAck) }
	p.confirm(scene(1))
	p.confirm(scene(2))
	testkit.WantEqual(t, "deltas", p.server.Stats().Deltas, 1)
}

func TestProbesBackOffToHalfASecond(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newPair(t)
		p.confirm(scene(1))
		var times []time.Time
		p.client.lose = loseAll
		p.server.lose = func(packet Packet) bool {
			if p.has(packet, wire.KindProbe) {
				times = append(times, p.now)
			}
			return true
		}
		p.play(8 * time.Second)
		testkit.WantBetween(t, "probes", len(times), 15, 20)
		testkit.WantBetween(t, "the first gap", times[1].Sub(times[0]), oneWay, 400*time.Millisecond)
		testkit.WantEqual(t, "the last gap", times[len(times)-1].Sub(times[len(times)-2]), 500*time.Millisecond)
	})
}

func TestKeepAlivesHoldAnIdleConnectionAndSilenceEndsIt(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newPair(t)
		p.run(time.Minute)
		p.check(errors.Join(p.server.Err(), p.client.Err()))
		testkit.WantBetween(t, "packets in a minute", p.server.Stats().SentPackets, 30, 125)

		p.client.lose = loseAll
		p.run(8 * time.Second)
		p.check(p.server.Err())
		p.run(2*time.Second + oneWay)
		testkit.WantError(t, p.server.Err(), ErrPeerGone, "Silence")
		p.run(oneWay)
		testkit.WantError(t, p.client.Err(), ErrPeerClosed, "the peer is gone")
	})
}

func TestAPassedBoundOpensANewEpoch(t *testing.T) {
	for reason, limits := range map[Reason]Limits{
		ReasonPendingAge:     {PendingAge: time.Second, PendingRetries: 1000},
		ReasonPendingRetries: {PendingAge: time.Hour, PendingRetries: 2},
	} {
		t.Run(reason.String(), func(t *testing.T) {
			p := version1.newPair(t, Config{Limits: limits})
			p.confirm(scene(1))
			p.server.lose = func(packet Packet) bool {
				return p.has(packet, wire.KindSnapshot) && !p.snapshotIn(packet.Bytes).Full
			}
			p.confirm(scene(2))
			stats := p.server.Stats()
			testkit.WantEqual(t, "resyncs", stats.Resyncs.Of(reason), 1)
			testkit.WantEqual(t, "passed bounds", stats.Overdue, 1)
		})
	}
}

func TestPendingBytesAndRecordsStopThePileUp(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newPair(t, Config{Lanes: streamLane, Limits: Limits{PendingBytes: 1000}})
		p.confirm(scene(1))
		for n := range uint64(50) {
			p.offer(testkit.Noise(n+10, 300))
			p.emitAll(p.server)
		}
		testkit.WantEqual(t, "pending records", p.server.Stats().PendingRecords, 3)

		p = v.newPair(t, Config{Limits: Limits{PendingRecords: 4}})
		p.confirm(scene(1))
		p.client.lose = loseAll
		p.play(2 * time.Second)
		stats := p.server.Stats()
		testkit.WantEqual(t, "pending records", stats.PendingRecords, 4)
		testkit.WantEqual(t, "encodes", stats.Encodes, 5)
		testkit.WantEqual(t, "times throttled", stats.Throttled, 1)
	})
}

func TestNoTimeoutReplacesAnEpochWhoseOpeningIsUnacked(t *testing.T) {
	p := version1.newPair(t)
	epochs := map[uint64]bool{}
	p.server.lose = func(packet Packet) bool {
		if p.has(packet, wire.KindSnapshot) {
			epochs[p.snapshotIn(packet.Bytes).Epoch] = true
		}
		return p.has(packet, wire.KindSnapshot)
	}
	p.play(20 * time.Second)
	testkit.WantEqual(t, "epochs", len(epochs), 1)
	testkit.WantBetween(t, "passed bounds", p.server.Stats().Overdue, 1, 20)
}

func TestATransferThatProgressesOutlivesTheAgeLimitAndNewerState(t *testing.T) {
	testenv.NothingToRace(t)
	p := version1.newPair(t, Config{Lanes: datagramLane})
	p.reconnect(netsim.Config{Delay: oneWay, Rate: 10_000, Queue: 4000})
	state := testkit.Noise(1, 100_000)
	for n := 0; len(p.client.taken) == 0 && n < 60*20; n++ {
		state[n]++
		p.publish(state)
		if n > 0 {
			delete(p.published, p.tick)
		}
	}
	testkit.WantEqual(t, "the first tick to arrive", p.client.newestTick(), 1)
	stats := p.server.Stats()
	testkit.WantEqual(t, "resyncs and passed bounds", stats.Resyncs.Total()+stats.Overdue, 0)
	testkit.WantBetween(t, "bytes", stats.SentBytes, 100_000, 200_000)
}

func TestRequestsForAResyncMergeAndArePaced(t *testing.T) {
	p := version1.newPair(t)
	p.play(time.Second)
	for range 100 {
		base := uint16(p.nextTarget()) - 1 - uint16(p.server.Stats().PendingRecords)
		p.deliver(p.server, wire.Resync{Stream: uint16(world), Base: base}.Append(nil, &p.client.session.Out))
		p.offer(scene(int(p.tick)))
		p.run(10 * time.Millisecond)
	}
	stats := p.server.Stats()
	testkit.WantBetween(t, "resyncs", stats.Resyncs.Of(ReasonMissingBaseline), 2, 4)
	testkit.WantBetween(t, "fulls", stats.Fulls.Of(ReasonMissingBaseline), 2, 4)
	p.play(time.Second)
	p.run(oneWay)
	p.wantCurrent()
	testkit.WantBetween(t, "deltas since", p.server.Stats().Deltas-stats.Deltas, 45, 60)
}

func TestAfterAResetNothingOfTheOldEpochHasAnyEffect(t *testing.T) {
	p := version1.newPair(t)
	oldFull := p.exchange(scene(1))
	p.deliver(p.client, p.next(scene(2)))
	oldAck := p.emit(p.client)
	oldDelta := p.next(scene(3))
	oldRequest := wire.Resync{Stream: uint16(world), Base: uint16(p.snapshotIn(oldFull).Target)}.Append(nil, &p.client.session.Out)

	p.server.Reset(world)
	opening := p.next(scene(4))
	s := p.snapshotIn(opening)
	testkit.WantEqual(t, "it opens its own epoch", s.Full && s.Epoch == s.Target, true)
	p.deliver(p.server, oldAck)
	p.offer(scene(5))
	testkit.WantEqual(t, "packets before the opening is acked", len(p.emitAll(p.server)), 0)

	p.deliver(p.client, opening, oldDelta, oldFull)
	testkit.WantEqual(t, "the client's tick", p.client.newestTick(), 4)
	testkit.WantEqual(t, "drops", p.client.Stats().Drops.Of(ReasonOldEpoch), 2)
	p.deliver(p.server, p.emit(p.client), oldAck, oldRequest)
	p.wantDelta(p.emit(p.server), opening)
	p.settle()
	p.wantCurrent()
	testkit.WantEqual(t, "resyncs", p.server.Stats().Resyncs.Total(), 1)
}

func TestAFullSnapshotStandsAlone(t *testing.T) {
	p := version1.newPair(t)
	for n := range 30 {
		p.exchange(append(make([]byte, 2000), byte(n)))
	}
	p.server.Reset(world)
	state := append(make([]byte, 2000), 99)
	s := p.snapshotIn(p.next(state))
	got, _, err := defaultCodecs[0].Decode(nil, codec.Baseline{}, s.Payload, len(state))
	p.check(err)
	testkit.WantEqual(t, "it decodes against nothing", slices.Equal(got, state), true)
}

func TestAFullSnapshotGoesWhenADeltaWouldNotBeSmaller(t *testing.T) {
	p := version1.newPair(t)
	first := p.snapshotIn(p.exchange(scene(1)))
	var last []byte
	for n := range uint64(3) {
		last = p.exchange(testkit.Noise(n+10, 500))
		s := p.snapshotIn(last)
		testkit.WantEqual(t, "raw", s.Full && s.Raw, true)
		testkit.WantEqual(t, "payload", len(s.Payload), 500)
		testkit.WantEqual(t, "epoch", s.Epoch, first.Epoch)
	}
	p.wantDelta(p.exchange(append(testkit.Noise(12, 500), 1)), last)
	p.wantCurrent()
	stats := p.server.Stats()
	testkit.WantEqual(t, "fulls", stats.Fulls.Of(ReasonNotSmaller), 3)
	testkit.WantEqual(t, "resyncs", stats.Resyncs.Total(), 0)
}

func TestAStreamOfNoiseCostsFewEncodesAndRecovers(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newPair(t)
		for n := range uint64(600) {
			p.publish(testkit.Noise(n+10, 300))
		}
		testkit.WantBetween(t, "encodes", p.server.Stats().Encodes, 20, 60)
		p.play(time.Second)
		testkit.WantBetween(t, "deltas", p.server.Stats().Deltas, 30, 60)
	})
}

func TestMissingPartsAreRepairedOneByOne(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newPair(t, Config{Lanes: datagramLane})
		sent := map[int]int{}
		p.server.lose = func(packet Packet) bool {
			testkit.WantBetween(t, "packet size", len(packet.Bytes), 1, 1200)
			for _, frame := range p.messages(packet.Bytes, wire.KindPart) {
				part, err := frame.Part()
				p.check(err)
				testkit.WantEqual(t, "messages before the last part", len(p.client.taken), 0)
				if sent[part.Index]++; part.Index%10 == 3 && sent[part.Index] < 3 {
					return true
				}
			}
			return false
		}
		p.confirm(testkit.Noise(1, 60_000))
		testkit.WantEqual(t, "parts", len(sent), 52)
		for index, times := range sent {
			if want := map[bool]int{true: 3, false: 1}[index%10 == 3]; times != want {
				t.Errorf("part %d was sent %d times, want %d", index, times, want)
			}
		}
	})
}

func TestALatestStreamStartsNoSecondTransfer(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newPair(t, Config{Lanes: datagramLane})
		p.reconnect(netsim.Config{Seed: 15, Delay: oneWay, Loss: 0.2})
		var current uint64
		ticks := map[uint64]uint32{}
		p.server.lose = func(packet Packet) bool {
			for _, frame := range p.messages(packet.Bytes, wire.KindPart) {
				part, err := frame.Part()
				p.check(err)
				if !part.WantAck {
					continue
				}
				if current != 0 && part.Target != current && p.client.newestTick() < ticks[current] {
					t.Fatalf("snapshot %d began before %d had arrived", part.Target, current)
				}
				current = part.Target
				if ticks[current] == 0 {
					ticks[current] = p.server.sender.Progress(uint16(world)).SentTick
				}
			}
			return false
		}
		for n := range uint64(300) {
			p.publish(testkit.Noise(n, 20_000))
		}
		testkit.WantBetween(t, "states", len(p.client.taken), 3, 50)
	})
}

func TestWithoutAcksTheSendingRateFalls(t *testing.T) {
	testenv.NothingToRace(t)
	inBothVersions(t, func(t *testing.T, v version) {
		for name, size := range map[string]int{"small states": 500, "large states": 60_000} {
			t.Run(name, func(t *testing.T) {
				p := v.newPair(t, Config{Lanes: datagramLane})
				p.confirm(scene(1))
				p.client.lose = loseAll
				var perSecond []uint64
				for range 6 {
					before := p.server.Stats().SentBytes
					for range 60 {
						p.publish(testkit.Noise(uint64(p.tick), size))
						clear(p.published)
					}
					perSecond = append(perSecond, p.server.Stats().SentBytes-before)
				}
				if perSecond[1] > perSecond[0]/2 || perSecond[5] > 300 {
					t.Errorf("bytes in each second: %v", perSecond)
				}
			})
		}
	})
}

func TestTheLastStateIsRetriedUntilItIsAcked(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		for _, size := range []int{100, 3000, 30_000} {
			p := v.newPair(t, Config{Lanes: datagramLane})
			p.play(time.Second)
			p.server.lose = loseAll
			p.offer(testkit.Noise(2, size))
			p.run(7 * time.Second)
			p.server.lose = nil
			p.run(2 * time.Second)
			p.wantCurrent()
			p.wantPending()
		}
	})
}

func TestASlowLinkGetsFewerAndFresherSnapshots(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		const size, demand = 1000, 60 * 1000
		for lane, lanes := range [...]transport.Limits{transport.Reliable: streamLane, transport.Unreliable: datagramLane} {
			p := v.newPair(t, Config{Lanes: lanes})
			// Like a reliable transport, the link queues without end and loses nothing.
			phase := func(rate int, d time.Duration) (oldest time.Duration, installed int) {
				p.check(p.server.links[lane].Configure(netsim.Config{Delay: oneWay, Rate: rate, Queue: 1 << 24}))
				before := len(p.client.taken)
				for range d / frameTime {
					p.publish(testkit.Noise(uint64(p.tick), size))
					oldest = max(oldest, time.Duration(p.tick-p.client.newestTick())*frameTime)
				}
				return oldest, len(p.client.taken) - before
			}
			phase(2*demand, time.Second)
			oldest, installed := phase(demand/2, 10*time.Second)
			testkit.WantBetween(t, "the oldest state on half the capacity", oldest, oneWay, 400*time.Millisecond)
			testkit.WantBetween(t, "states in 10 s", installed, 250, 300)

			_, installed = phase(2*demand, 500*time.Millisecond)
			testkit.WantBetween(t, "states in the half second after", installed, 20, 45)
			oldest, installed = phase(2*demand, time.Second)
			testkit.WantBetween(t, "the oldest state on the healed link", oldest, 3*frameTime, 5*frameTime)
			testkit.WantBetween(t, "states in a second", installed, 59, 61)
		}
	})
}

func TestACrowdedMatchNeedsNoResyncAtTwentyPercentLoss(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		testenv.NothingToRace(t)
		match, err := trace.Load(testenv.Data(t, "traces", "tw-ddnet-crowd.trace.zst"))
		testkit.NoError(t, err)
		for seed := range uint64(3) {
			p := v.newUnconnectedPair(t, Config{Lanes: datagramLane})
			p.reconnect(netsim.Config{Seed: seed, Loss: 0.2, Delay: 100 * time.Millisecond})
			p.client.Connect()
			p.run(3 * time.Second)
			for _, state := range match.States() {
				p.offer(state)
				p.run(40 * time.Millisecond)
			}
			p.run(3 * time.Second)
			p.wantCurrent()
			testkit.WantEqual(t, "resyncs", p.server.Stats().Resyncs.Total(), 0)
			testkit.WantBetween(t, "share installed", float64(len(p.client.taken))/float64(p.tick), 0.7, 0.85)
		}
	})
}

func TestTheProgressOfOtherStreamsHidesNoStall(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		const stuck StreamID = 10
		refuse := func(m Message) error {
			if m.Stream == stuck {
				return errors.New("never")
			}
			return nil
		}
		for name, c := range map[string]struct {
			lanes    transport.Limits
			delivery Delivery
			size     int
			install  func(Message) error
			lose     func(Packet) bool
		}{
			"a refused state":                    {streamLane, Latest, 100, refuse, nil},
			"a refused transfer":                 {streamLane, Latest, 10_000, refuse, nil},
			"a refused transfer, over datagrams": {datagramLane, Latest, 10_000, refuse, nil},
			"a refused message":                  {streamLane, Every, 10_000, refuse, nil},
			"a path that drops large packets":    {datagramLane, Latest, 10_000, nil, func(p Packet) bool { return len(p.Bytes) > 1000 }},
			"a dead reliable lane":               {bothLanes, Every, 100, nil, func(p Packet) bool { return p.Lane == transport.Reliable }},
		} {
			t.Run(name, func(t *testing.T) {
				config := uncompressed(c.lanes)
				config.Install, config.Limits.Stall = c.install, 5*time.Second
				p := v.newPair(t, config)
				p.server.lose = c.lose
				p.check(p.server.submit(stuck, c.delivery, 0, testkit.Noise(1, c.size)))
				for n := 0; n < 600 && p.server.Err() == nil; n++ {
					p.publish(scene(n))
				}
				testkit.WantError(t, p.server.Err(), ErrStalled)
			})
		}
	})
}
