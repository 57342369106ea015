package roster

import (
	"net/netip"
	"testing"

	"github.com/tickdelta/tickdelta/transport"
)

func TestCapsCountHostsNotAddresses(t *testing.T) {
	r := New(3, 1)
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

func TestBacklogIsBounded(t *testing.T) {
	r := New(1, 1)
	for n := range backlog + 1 {
		if got := r.Offer(&struct{ transport.Channel }{}); got != (n < backlog) {
			t.Fatalf("offer %d: got %v", n, got)
		}
	}
}
