package pluginhost_test

import (
	"errors"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/plugins/internal/fixture"
	"github.com/tickdelta/tickdelta/plugins/pluginhost"
)

func TestRoomOf100MakesOneCallPerTick(t *testing.T) {
	withEitherHost(t, func(t *testing.T, start newHost) {
		host, clients := start(t, fixture.Units{}, pluginhost.Options{}), start(t, fixture.Units{}, pluginhost.Options{})
		room := host.NewRoom()
		var matches []*fixture.Match
		for i := range 100 {
			theirs := clients
			if i%10 == 0 {
				theirs = nil
			}
			matches = append(matches, fixture.NewMatch(t, host, theirs, fixture.Network))
			testkit.NoError(t, room.Join(matches[i].Sender.Link()))
		}
		time.Sleep(time.Second)
		const ticks = 30
		for tick := range uint32(ticks) {
			testkit.NoError(t, room.Publish(tick+1, fixture.StateAt(tick+1)))
			time.Sleep(fixture.TickTime)
		}
		var encodes, sent uint64
		for i, m := range matches {
			m.Tick = ticks
			m.Converge()
			if s := m.Sender.Link().Stats(); s.SentSplit+s.SentWhole != ticks || (s.SentWhole > 0) != (i%10 == 0) {
				t.Errorf("client %d: %+v", i, s)
			}
			s := m.Sender.Stats()
			encodes, sent = encodes+s.Encodes, sent+s.Deltas+s.Fulls.Total()
		}
		if s := host.Stats(); s.Calls != ticks || s.Split != ticks {
			t.Errorf("%d ticks took %d calls for %d snapshots", ticks, s.Calls, s.Split)
		}
		if encodes > sent-90 {
			t.Errorf("%d encodes for %d snapshots: the opening one was not shared", encodes, sent)
		}
	})
}

func TestRoomMembersComeAndGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := run(t, fixture.Units{}, pluginhost.Options{})
		lobby, arena := host.NewRoom(), host.NewRoom()
		testkit.NoError(t, arena.Publish(1, fixture.StateAt(1)), lobby.Publish(2, fixture.StateAt(2)))
		server, client := newDriven(host, deltamw.Config{}), newDriven(host, deltamw.Config{})
		testkit.NoError(t, lobby.Join(server.link), lobby.Join(server.link))
		exchange(server, client, time.Second)
		wantTick(t, client, 2)

		if arena.Join(server.link) == nil || (*pluginhost.Host)(nil).NewRoom().Join(client.link) == nil {
			t.Error("a link joined a second room, or one of another host")
		}
		testkit.NoError(t, lobby.Publish(3, fixture.StateAt(3)))
		lobby.Leave(server.link)
		testkit.NoError(t, arena.Join(server.link))
		exchange(server, client, time.Second)
		wantTick(t, client, 1)

		tight := newDriven(host, deltamw.Config{Limits: deltamw.Limits{Snapshot: 100}})
		if err := arena.Join(tight.link); !errors.Is(err, deltamw.ErrTooLarge) {
			t.Errorf("joining with a small limit: %v", err)
		}
		testkit.NoError(t, arena.Publish(4, fixture.StateAt(4)))
		exchange(server, client, time.Second)
		wantTick(t, client, 4)
		tight.Close()
		if err := arena.Publish(5, fixture.StateAt(5)); !errors.Is(err, deltamw.ErrTooLarge) {
			t.Errorf("after a member refused a tick: %v", err)
		}
		if synctest.Wait(); arena.Len() != 1 {
			t.Errorf("%d members after one has closed", arena.Len())
		}
	})
}

func TestMemberThatChangesFormNeverGetsAnOldState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var broken [2]fault
		host := quickHost(t)
		room := host.NewRoom()
		var matches []*fixture.Match
		for i := range broken {
			theirs := fixture.Embed(t, faulty(&broken[i]), pluginhost.Options{MaxBackoff: 100 * time.Millisecond})
			matches = append(matches, fixture.NewMatch(t, host, theirs, fixture.Network))
			testkit.NoError(t, room.Join(matches[i].Sender.Link()))
		}
		// A match fails the test on a wrong state, and on one that is not newer than the last.
		random := rand.New(rand.NewPCG(3, 4))
		const ticks = 600
		for tick := range uint32(ticks) {
			for i := range broken {
				broken[i].Store(nil)
				if random.IntN(40) == 0 {
					broken[i].Store(new(embeddedFaults["crash"]))
				}
			}
			testkit.NoError(t, room.Publish(tick+1, fixture.StateAt(tick+1)))
			time.Sleep(fixture.TickTime)
		}
		for _, m := range matches {
			m.Tick = ticks
			m.Converge()
			if s := m.Receiver.Link().Stats(); s.ReceivedSplit < 100 || s.ReceivedWhole < 50 {
				t.Errorf("too little happened: %+v", s)
			}
		}
	})
}

// BenchmarkRoom is a tick for 64 clients, whose packets leave and whose acks come back off the clock.
func BenchmarkRoom(b *testing.B) {
	host := fixture.Embed(b, fixture.Units{}, pluginhost.Options{Deadline: testkit.Patience})
	room := host.NewRoom()
	var servers, clients []*driven
	for range 64 {
		server, client := connected(host, host)
		testkit.NoError(b, room.Join(server.link))
		servers = append(servers, server)
		clients = append(clients, client)
	}
	b.ReportAllocs()
	var tick uint32
	for b.Loop() {
		b.StopTimer()
		for i, server := range servers {
			carry(server, clients[i])
			carry(clients[i], server)
		}
		tick++
		state := fixture.StateAt(tick)
		b.StartTimer()
		testkit.NoError(b, room.Publish(tick, state))
	}
}
