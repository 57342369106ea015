package deltamw

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

func TestWhatIsAcceptedNearTheMemoryLimitArrives(t *testing.T) {
	testenv.NothingToRace(t)
	inBothVersions(t, func(t *testing.T, v version) {
		const unit = 32 << 10
		for _, c := range []struct{ memory, streams, size int }{
			{3 * unit, 1, unit}, {4 * unit, 2, unit}, {4 * unit, 3, unit}, {4 * unit, 5, unit},
			{4 * unit, 16, unit / 5}, {32 * unit, 60, unit * 3 / 10},
		} {
			t.Run(fmt.Sprintf("%d of %d in %d", c.streams, c.size, c.memory), func(t *testing.T) {
				config := quick(bothLanes)
				config.Limits = Limits{Snapshot: unit, Memory: c.memory}
				p := v.newPair(t, config)
				accepted := make([]uint32, c.streams)
				arrived := make([]uint32, c.streams)
				p.client.onTake = func(m Message) { arrived[m.Stream] = m.Tick }
				var states []func() []byte
				for stream := range c.streams {
					states = append(states, churning(byte(stream), c.size, 16))
				}
				const seconds = 10
				for tick := range uint32(10 * seconds) {
					for stream, next := range states {
						if err := p.server.Publish(StreamID(stream), tick+1, next()); err != nil {
							testkit.WantError(t, err, ErrMemory, "Limits.Memory")
						} else {
							accepted[stream] = tick + 1
						}
					}
					p.run(100 * time.Millisecond)
					for _, end := range p.ends() {
						testkit.WantBetween(t, "memory", end.Stats().Memory, 0, int64(c.memory))
					}
				}
				p.run(5 * time.Second)
				p.wantOpen()
				testkit.WantEqual(t, "the last ticks", fmt.Sprint(arrived), fmt.Sprint(accepted))
				// The gap between a stream's resyncs doubles from 100 ms to 2 s.
				testkit.WantBetween(t, "resyncs", int(p.server.Stats().Resyncs.Total()), 0, c.streams*(6+seconds/2))
			})
		}
	})
}

func TestLateAcksKeepFewMemos(t *testing.T) {
	testenv.NothingToRace(t)
	inBothVersions(t, func(t *testing.T, v version) {
		for _, delivery := range []Delivery{Arrival, Every} {
			for _, delay := range []time.Duration{oneWay, time.Second} {
				p := v.newPair(t)
				p.reconnect(netsim.Config{Delay: delay})
				next := churning(1, 60, 4)
				var most int64
				for range 60 {
					for stream := range StreamID(24) {
						p.check(p.server.submit(stream, delivery, 0, next()))
					}
					p.run(50 * time.Millisecond)
					most = max(most, p.server.Stats().Memory, p.client.Stats().Memory)
				}
				testkit.WantBetween(t, fmt.Sprintf("memory for %v streams at a delay of %v", delivery, delay), most, 1, 2_500_000)
			}
		}
	})
}

func TestSendLeavesRoomForTheLargestSnapshots(t *testing.T) {
	testenv.NothingToRace(t)
	inBothVersions(t, func(t *testing.T, v version) {
		for _, size := range []int{80 << 10, 128 << 10, 192 << 10, 288 << 10, 512 << 10} {
			t.Run(fmt.Sprint(size), func(t *testing.T) {
				config := quick(bothLanes)
				config.StreamCodecs = streamCodecs(events, defaultCodecs...)
				config.Limits = Limits{Snapshot: size, Memory: 3 * size}
				p := v.newPair(t, config)
				for n := range 3 {
					p.check(errors.Join(p.server.Send(events, scene(n)), p.client.Send(events, scene(n))))
					p.run(3 * oneWay)
					testkit.WantEqual(t, "messages", len(p.server.taken), n+1)
				}
				next := churning(1, size, 16)
				for range 3 {
					p.confirm(next())
				}
				testkit.WantEqual(t, "refusals", len(p.server.errs)+len(p.client.errs), 0)
			})
		}
	})
}

func TestManyEveryStreamsLeaveRoomForSnapshotsToo(t *testing.T) {
	const size = 128 << 10
	config := Config{StreamCodecs: streamCodecs(world, front{}), Limits: Limits{Snapshot: size, Memory: 3 * size}}
	for streams := 1; streams < 16; streams += 2 {
		p := version2.newPair(t, config)
		for n := range streams {
			p.check(p.server.Send(StreamID(10+n), make([]byte, 100)))
			p.run(frameTime)
		}
		p.confirm(testkit.Noise(1, size))
		testkit.WantEqual(t, "messages", len(p.client.taken), streams+1)
	}
}

func TestConnectionsShareAMemoryPool(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		const size = 64 << 10
		pool := NewMemoryPool(3 * size)
		pooled := quick(bothLanes)
		pooled.Pool = pool
		var pairs []*pair
		for range 4 {
			pairs = append(pairs, v.newPair(t, pooled, quick(bothLanes)))
		}
		state := testkit.Noise(1, size)
		for _, p := range pairs[:3] {
			p.confirm(state)
		}
		testkit.WantEqual(t, "bytes in use", pool.Used(), 3*size)
		testkit.WantError(t, pairs[3].server.Publish(world, 1, state), ErrMemory, "Config.Pool")

		pairs[0].client.Close()
		pairs[0].settle()
		testkit.WantEqual(t, "bytes in use once a peer has left", pool.Used(), 2*size)
		pairs[3].confirm(state)
		for _, p := range pairs {
			p.server.Close()
		}
		testkit.WantEqual(t, "bytes in use at the end", pool.Used(), 0)
	})
}

func TestMessagesWaitWhileAnotherConnectionFillsThePool(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		const size = 512 << 10
		pool := NewMemoryPool(size)
		hog := v.newUnconnectedPair(t, Config{Pool: pool}, Config{})
		hog.offer(make([]byte, size))
		p := v.newPair(t, Config{}, Config{Pool: pool})
		p.send(events, 0, 20)
		p.run(3 * time.Second)
		testkit.WantEqual(t, "messages while the pool is full", len(p.client.taken), 0)
		testkit.WantError(t, p.client.errs[0], ErrMemory, "Config.Pool")

		hog.server.Close()
		p.run(3 * time.Second)
		p.wantEvery(20)
	})
}

func TestARoomKeepsNoStateThatIsTooLargeForAllItsMembers(t *testing.T) {
	var room Room
	p := version2.newPair(t, Config{Limits: Limits{Snapshot: 1000}})
	p.check(room.Join(p.server.Endpoint))
	p.check(room.Publish(world, 1, scene(1)))
	testkit.WantError(t, room.Publish(world, 2, make([]byte, 1001)), ErrTooLarge)

	newcomer := version2.newPair(t)
	p.check(room.Join(newcomer.server.Endpoint))
	newcomer.settle()
	testkit.WantEqual(t, "the newcomer's tick", newcomer.client.newestTick(), 1)
}
