package realnet

import (
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
)

// router is a NAT for one client, which can give it a new outer port.
type router struct {
	t       *testing.T
	server  string
	inner   *net.UDPConn
	outer   atomic.Pointer[net.Conn]
	client  atomic.Pointer[netip.AddrPort]
	readers sync.WaitGroup
}

func newRouter(t *testing.T, server string) *router {
	r := &router{t: t, server: server}
	t.Cleanup(r.readers.Wait)
	r.inner = testkit.Own(t, testkit.Must(net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})))
	r.rebind()
	r.readers.Go(func() {
		buf := make([]byte, 2000)
		for n, from, err := r.inner.ReadFromUDPAddrPort(buf); err == nil; n, from, err = r.inner.ReadFromUDPAddrPort(buf) {
			r.client.CompareAndSwap(nil, new(from))
			_, _ = (*r.outer.Load()).Write(buf[:n])
		}
	})
	return r
}

// rebind returns the new outer address. The old one still lets answers in.
func (r *router) rebind() string {
	outer := testkit.Own(r.t, testkit.Must(net.Dial("udp", r.server)))
	r.outer.Store(&outer)
	r.readers.Go(func() {
		buf := make([]byte, 2000)
		for n, err := outer.Read(buf); err == nil; n, err = outer.Read(buf) {
			_, _ = r.inner.WriteToUDPAddrPort(buf[:n], *r.client.Load())
		}
	})
	return outer.LocalAddr().String()
}

// quic-go forgets what it has learned of a path when the client's address changes.
func TestQUICLosesNothingAfterAChangeOfAddress(t *testing.T) {
	inNamespace(t, "", func() {
		for _, a := range []adapter{adapters["quic"], adapters["webtransport"]} {
			listener := testkit.Own(t, testkit.Must(a.listen("127.0.0.1:0")))
			nat := newRouter(t, listener.Addr().String())
			client, server := a.join(t, listener, nat.inner.LocalAddr().String())
			passFullPackets(t, client, server)
			moved := nat.rebind()
			testkit.Eventually(t, "the server to follow", func() bool {
				pass(t, client, server, transport.Reliable, 1)
				return server.RemoteAddr().String() == moved
			})
			for range 50 {
				passFullPackets(t, client, server)
			}
		}
	})
}
