package admit

import (
	"net/netip"
	"testing"

	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/internal/udpsock"
	"github.com/tickdelta/tickdelta/transport"
)

func TestCapsCountHostsNotAddresses(t *testing.T) {
	r := NewCaps(3, 1)
	for _, c := range []struct {
		ip   string
		want bool
	}{
		{"192.0.2.1", true}, {"::ffff:192.0.2.1", false},
		{"2001:db8::1", true}, {"2001:db8::2", false},
		{"2001:db8:0:1::1", true}, {"192.0.2.2", false},
	} {
		if got := r.Reserve(netip.MustParseAddr(c.ip)); got != c.want {
			t.Errorf("%s: got %v", c.ip, got)
		}
	}
	r.Release(netip.MustParseAddr("2001:db8::1"))
	if peers, refused := r.Counts(); peers != 2 || refused != 3 || len(r.hosts) != 2 {
		t.Errorf("got %d peers of %d hosts and %d refusals", peers, len(r.hosts), refused)
	}
}

func TestPeersWithoutAnAddressMeetOnlyTheTotal(t *testing.T) {
	caps := NewCaps(2, 1)
	for n, want := range []bool{true, true, false} {
		if got := caps.Reserve(netip.Addr{}); got != want {
			t.Errorf("peer %d: got %v", n, got)
		}
	}
}

func TestBacklogHoldsAllThatTheCapsAllowAndNoMore(t *testing.T) {
	for total, backlog := range map[int]int{1: minBacklog, 3000: 3000} {
		caps := NewCaps(total, 0)
		queue := NewQueue[int](caps)
		for n := range backlog + 1 {
			if got := queue.Offer(n); got != (n < backlog) {
				t.Fatalf("offer %d of %d: got %v", n, backlog, got)
			}
		}
		if _, refused := caps.Counts(); refused != 1 {
			t.Errorf("%d refusals were counted", refused)
		}
	}
}

func TestCloseEndsThePeersThatAreOpen(t *testing.T) {
	queue := NewQueue[int](NewCaps(0, 0))
	queue.Offer(1)
	queue.Offer(2)
	queue.Forget(1)
	if got := testkit.Must(queue.Accept(testkit.Context(t))); got != 1 {
		t.Errorf("accepted %d, want the one that has ended first", got)
	}
	ended := make(chan int, 2)
	queue.Close(func(peer int) error {
		ended <- peer
		return nil
	})
	if len(ended) != 1 || <-ended != 2 || queue.Offer(3) {
		t.Error("Close ended the wrong peers, or left the queue open")
	}
	_, err := queue.Accept(testkit.Context(t))
	testkit.WantError(t, err, transport.ErrClosed)
}

func TestAnOldPeerCannotRemoveItsSuccessor(t *testing.T) {
	caps := NewCaps(1, 1)
	table := NewTable[string](caps)
	route := udpsock.Route{Remote: netip.MustParseAddrPort("192.0.2.1:1")}
	add := func(route udpsock.Route, name string) bool {
		_, ok := table.Add(route, func() string { return name })
		return ok
	}
	if !add(route, "old") || add(udpsock.Route{Remote: netip.MustParseAddrPort("192.0.2.2:1")}, "one too many") {
		t.Fatal("the table does not keep to its caps")
	}
	if !table.Remove(route, "old") || !add(route, "new") || table.Remove(route, "old") {
		t.Fatal("the route did not change hands once")
	}
	peer, _ := table.Find(route)
	if peers, _ := caps.Counts(); peer != "new" || peers != 1 {
		t.Errorf("found %q among %d peers", peer, peers)
	}
}
