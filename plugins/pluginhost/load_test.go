package pluginhost_test

import (
	"bytes"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/plugins/internal/fixture"
	"github.com/tickdelta/tickdelta/plugins/pluginhost"
)

// crowd is a server whose every client has a view of its own, at 20 Hz.
type crowd struct {
	t                *testing.T
	servers, clients []*driven
	tick             uint32
	// split says how each client's last snapshot went, and changes how often that has changed.
	split   []bool
	changes []int
}

const crowdTick = 50 * time.Millisecond

func newCrowd(t *testing.T, size int, serverHost, clientHost *pluginhost.Host) *crowd {
	c := &crowd{t: t, split: slices.Repeat([]bool{true}, size), changes: make([]int, size)}
	for range size {
		c.servers = append(c.servers, newDriven(serverHost, deltamw.Config{}))
		c.clients = append(c.clients, newDriven(clientHost, deltamw.Config{}))
	}
	for range 3 {
		c.exchange()
	}
	return c
}

func (c *crowd) exchange() {
	for i, server := range c.servers {
		carry(server, c.clients[i])
		carry(c.clients[i], server)
	}
}

func view(tick uint32) []byte { return fixture.StateAt(tick)[:2*fixture.UnitSize] }

// play returns the share of snapshots that reached the clients as fields.
func (c *crowd) play(duration time.Duration) float64 {
	var split, all uint64
	for range duration / crowdTick {
		c.tick++
		state := view(c.tick)
		var before []pluginhost.LinkStats
		for i, server := range c.servers {
			before = append(before, c.clients[i].link.Stats())
			testkit.NoError(c.t, server.link.Publish(c.tick, state))
		}
		time.Sleep(crowdTick)
		c.exchange()
		synctest.Wait()
		for i, client := range c.clients {
			stats := client.link.Stats()
			c.note(i, stats.ReceivedSplit > before[i].ReceivedSplit, stats.ReceivedWhole > before[i].ReceivedWhole)
			split += stats.ReceivedSplit - before[i].ReceivedSplit
			all++
			if m, ok := client.link.Take(); ok && (!bytes.Equal(m.Bytes, view(m.Tick)) || m.Tick+2 < c.tick) {
				c.t.Fatalf("at tick %d, client %d got a wrong or old state of tick %d", c.tick, i, m.Tick)
			}
		}
	}
	return float64(split) / float64(all)
}

func (c *crowd) note(client int, split, whole bool) {
	if split != whole && split != c.split[client] {
		c.split[client] = split
		c.changes[client]++
	}
}

func quickHost(t *testing.T) *pluginhost.Host {
	return fixture.Embed(t, fixture.Units{}, pluginhost.Options{})
}

func TestAHundredViewsShareCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := run(t, taking(200*time.Microsecond), pluginhost.Options{Workers: 4})
		share := newCrowd(t, 100, host, quickHost(t)).play(2 * time.Second)
		if s := host.Stats(); share != 1 || s.Workers != 1 || s.Calls > s.Split/10 {
			t.Errorf("%.3f went as fields: %+v", share, s)
		}
	})
}

func TestWorkersFollowTheLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		plugin := &program{encoder: taking(3 * time.Millisecond)}
		host := testkit.Must(pluginhost.Start(t.Context(), plugin, pluginhost.Options{Workers: 16}))
		c := newCrowd(t, 40, host, quickHost(t))
		share := c.play(3 * time.Second)
		// A tick is 120 ms of work, which five workers do in half of the deadline.
		if s := host.Stats(); share < 0.99 || s.Workers < 3 || s.Workers > 8 || s.Shed > 0 {
			t.Errorf("%.3f went as fields: %+v", share, s)
		}
		time.Sleep(20 * time.Minute)
		if running := plugin.running.Load(); running != 1 || host.Stats().Failures != 0 {
			t.Errorf("%d processes run for no load: %+v", running, host.Stats())
		}
		host.Close()
		if running := plugin.running.Load(); running != 0 {
			t.Errorf("%d processes outlived Close", running)
		}
	})
}

func TestOverloadShedsWholeConnections(t *testing.T) {
	for _, end := range []string{"sender", "receiver"} {
		inBubble(t, end, func(t *testing.T) {
			var log fixture.Log
			var load fault
			load.Store(new(taking(3 * time.Millisecond).BeforeJoin))
			host := run(t, faulty(&load), pluginhost.Options{Logger: log.Logger()})
			serverHost, clientHost := host, quickHost(t)
			if end == "receiver" {
				serverHost, clientHost = clientHost, serverHost
			}
			// The plugin has time for 16 of these.
			c := newCrowd(t, 40, serverHost, clientHost)
			c.play(2 * time.Second)
			clear(c.changes)
			share := c.play(15 * time.Second)
			if share < 0.2 || slices.Max(c.changes) > 1 {
				t.Errorf("%.2f went as fields, with these changes of form: %v", share, c.changes)
			}
			if s := host.Stats(); s.Err != nil || s.Late > 0 || s.Shed < 20 || log.Count("overloaded") == 0 {
				t.Errorf("%+v, and the log says: %s", s, log.String())
			}
			for i, server := range c.servers {
				if err := server.link.Stats().Err; errors.Is(err, pluginhost.ErrUnavailable) == c.split[i] {
					t.Errorf("client %d gets fields: %v, and its link says: %v", i, c.split[i], err)
				}
			}

			load.Store(nil)
			c.play(3 * time.Second)
			if share := c.play(time.Second); share != 1 {
				t.Errorf("%.2f went as fields once there was time for all: %+v", share, host.Stats())
			}
		})
	}
}

func TestNewcomersTakeNoTimeFromThoseWhoSendFields(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host, clientHost := run(t, taking(3*time.Millisecond), pluginhost.Options{}), quickHost(t)
		seated := newCrowd(t, 10, host, clientHost)
		seated.play(time.Second)
		// The newcomers publish first in each tick.
		all := newCrowd(t, 30, host, clientHost)
		all.servers = append(all.servers, seated.servers...)
		all.clients = append(all.clients, seated.clients...)
		all.split = append(all.split, seated.split...)
		all.changes = append(all.changes, seated.changes...)
		all.tick = seated.tick
		all.play(3 * time.Second)
		for i, server := range all.servers {
			s := server.link.Stats()
			if s.SentSplit > 0 && s.SentWhole > 0 || i >= 30 && s.SentSplit == 0 {
				t.Errorf("client %d changed form: %+v", i, s)
			}
		}
	})
}

func TestOneLateWorkerCostsOnlyItsBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stall atomic.Bool
		host := run(t, fixture.Units{BeforeJoin: func() bool {
			time.Sleep(time.Millisecond)
			if stall.Swap(false) {
				time.Sleep(time.Second)
			}
			return false
		}}, pluginhost.Options{Workers: 2})
		c := newCrowd(t, 40, host, quickHost(t))
		c.play(time.Second)
		stall.Store(true)
		share := c.play(2 * time.Second)
		if s := host.Stats(); share < 0.98 || s.Late != 1 || s.Err != nil {
			t.Errorf("%.3f went as fields: %+v", share, s)
		}
	})
}

func TestQueueIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const maxReply = 1 << 20
		release := make(chan struct{})
		host := run(t, fixture.Units{BeforeJoin: func() bool {
			<-release
			return false
		}}, pluginhost.Options{MaxReply: maxReply})
		server, client := connected(host, quickHost(t))
		testkit.NoError(t, server.link.Publish(0, fixture.StateAt(0)))
		synctest.Wait()
		fitting := uint32(maxReply / len(fixture.StateAt(0)))
		for tick := range fitting + 5 {
			testkit.NoError(t, server.link.Publish(tick+1, fixture.StateAt(tick+1)))
		}
		close(release)
		exchange(server, client, time.Second)
		wantTick(t, client, fitting+5)
		if s := host.Stats(); s.Split != 1+uint64(fitting) || s.Overflows != 5 {
			t.Errorf("%+v", s)
		}
	})
}
