package udpsock

import (
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/internal/testkit"
)

func TestOnlyManyBusyPeersAreMadeToWait(t *testing.T) {
	for _, c := range []struct {
		peers int
		gap   time.Duration
		want  bool
	}{
		{1, time.Microsecond, false}, {1000, time.Millisecond, false}, {1000, 50 * time.Microsecond, true},
	} {
		var peers crowd
		naps := false
		for i := 0; i < 1000 && !naps; i++ {
			peers.count(netip.AddrPortFrom(netip.IPv6Loopback(), uint16(i%c.peers)))
			naps = peers.shouldNap(time.Unix(0, 0).Add(time.Duration(i) * c.gap))
		}
		if naps != c.want || peers.shouldNap(time.Unix(10, 0)) {
			t.Errorf("%+v: got %v, or it goes on without datagrams", c, naps)
		}
	}
}

// A listener that has shut its gate for a crowd must open it again for the last datagram.
func TestNoDatagramIsOverlookedBetweenNaps(t *testing.T) {
	address := serve(t, 100, echo)
	var clients [2]net.Conn
	for i := range clients {
		clients[i] = testkit.Own(t, testkit.Must(net.Dial("udp", address)))
		testkit.NoError(t, clients[i].SetDeadline(time.Now().Add(testkit.Patience)))
	}
	buf := make([]byte, 1)
	for round := range 60 {
		for _, burst := range []int{2 * crowdTurns, 1} {
			for i := range burst {
				testkit.Must(clients[i%2].Write(buf))
			}
			for i := range burst {
				testkit.Must(clients[i%2].Read(buf))
			}
			time.Sleep(time.Duration(round) * nap / 20)
		}
	}
}

// The gate is still shut just after the read that ends the last nap, so a datagram that comes then wakes nobody.
func TestADatagramRightAfterTheLastNapIsRead(t *testing.T) {
	const burst = crowdTurns + 8
	for range 50 {
		socket := testkit.Must(Listen("127.0.0.1:0"))
		var clients [2]net.Conn
		for i := range clients {
			clients[i] = testkit.Own(t, testkit.Must(net.Dial("udp", socket.LocalAddr().String())))
		}
		send := func(client int) { testkit.Must(clients[client].Write([]byte{0})) }
		for i := range burst {
			send(i % 2)
		}
		giveUp := time.AfterFunc(testkit.Patience, socket.Close)
		read := 0
		socket.Serve(1, func(Route, []byte) {
			switch read++; read {
			case burst:
				go send(1)
			case burst + 1:
				send(1)
			case burst + 2:
				socket.Close()
			}
		})
		if !giveUp.Stop() {
			t.Fatalf("%d of %d datagrams were read", read, burst+2)
		}
	}
}
