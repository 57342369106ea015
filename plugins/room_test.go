package plugins

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
)

func TestRoomOf100MakesOneCallPerTick(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host, clients := embed(t, units{}, Options{}), embed(t, units{}, Options{})
		room := host.NewRoom()
		var matches []*match
		for i := range 100 {
			theirs := clients
			if i%10 == 0 {
				theirs = nil
			}
			matches = append(matches, newMatch(t, host, theirs, network))
			must(0, room.Join(matches[i].sender.Link()))
		}
		time.Sleep(time.Second)
		const ticks = 30
		for tick := range uint32(ticks) {
			must(0, room.Publish(tick+1, stateAt(tick+1)))
			time.Sleep(tickTime)
		}
		var encodes, sent uint64
		for i, m := range matches {
			m.tick = ticks
			m.converge()
			if s := m.sender.Link().Stats(); s.SentSplit+s.SentWhole != ticks || (s.SentWhole > 0) != (i%10 == 0) {
				t.Errorf("client %d: %+v", i, s)
			}
			s := m.sender.Stats()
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
		host := embed(t, units{}, Options{})
		lobby, arena := host.NewRoom(), host.NewRoom()
		must(0, errors.Join(arena.Publish(1, stateAt(1)), lobby.Publish(2, stateAt(2))))
		server, client := newDriven(host, deltamw.Config{}), newDriven(host, deltamw.Config{})
		must(0, errors.Join(lobby.Join(server.link), lobby.Join(server.link)))
		exchange(server, client, time.Second)
		wantTick(t, client, 2)

		if arena.Join(server.link) == nil || (*Host)(nil).NewRoom().Join(client.link) == nil {
			t.Error("a link joined a second room, or one of another host")
		}
		must(0, lobby.Publish(3, stateAt(3)))
		lobby.Leave(server.link)
		must(0, arena.Join(server.link))
		exchange(server, client, time.Second)
		wantTick(t, client, 1)

		tight := newDriven(host, deltamw.Config{Limits: deltamw.Limits{Snapshot: 100}})
		if err := arena.Join(tight.link); !errors.Is(err, deltamw.ErrTooLarge) {
			t.Errorf("joining with a small limit: %v", err)
		}
		must(0, arena.Publish(4, stateAt(4)))
		exchange(server, client, time.Second)
		wantTick(t, client, 4)
		tight.Close()
		if err := arena.Publish(5, stateAt(5)); !errors.Is(err, deltamw.ErrTooLarge) {
			t.Errorf("after a member refused a tick: %v", err)
		}
		if synctest.Wait(); arena.Len() != 1 {
			t.Errorf("%d members after one has closed", arena.Len())
		}
	})
}

func TestViewsAreBatchedAndTheQueueIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		host := embed(t, units{before: func() bool { <-release; return false }}, Options{})
		server, client := newDriven(host, deltamw.Config{}), newDriven(embed(t, units{}, Options{}), deltamw.Config{})
		exchange(server, client, time.Second)
		must(0, server.link.Publish(0, stateAt(0)))
		synctest.Wait()
		const last = maxJobs + 5
		for tick := range uint32(last) {
			must(0, server.link.Publish(tick+1, stateAt(tick+1)))
		}
		close(release)
		exchange(server, client, time.Second)
		wantTick(t, client, last)
		if s := host.Stats(); s.Calls != 2 || s.Split != 1+maxJobs || s.Overflows != 5 {
			t.Errorf("%+v", s)
		}
	})
}
