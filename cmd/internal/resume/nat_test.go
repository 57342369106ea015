//go:build unix

package resume

import (
	"net"
	"sync"
	"testing"

	"github.com/tickdelta/tickdelta/internal/testkit"
)

// nat forwards each client's datagrams to a server from a port of its own, until it forgets which.
type nat struct {
	front   net.PacketConn
	server  string
	running sync.WaitGroup

	mu    sync.Mutex
	ports map[string]net.Conn
}

func newNAT(tb testing.TB, server string) *nat {
	n := &nat{front: testkit.Must(net.ListenPacket("udp", loopback)), server: server, ports: map[string]net.Conn{}}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		n.forward()
	}()
	tb.Cleanup(func() {
		n.front.Close()
		<-stopped
		n.forget()
		n.running.Wait()
	})
	return n
}

func (n *nat) forward() {
	datagram := make([]byte, 2048)
	for {
		size, client, err := n.front.ReadFrom(datagram)
		if err != nil {
			return
		}
		_, _ = n.portFor(client).Write(datagram[:size])
	}
}

func (n *nat) portFor(client net.Addr) net.Conn {
	n.mu.Lock()
	defer n.mu.Unlock()
	if port := n.ports[client.String()]; port != nil {
		return port
	}
	port := testkit.Must(net.Dial("udp", n.server))
	n.ports[client.String()] = port
	n.running.Go(func() {
		datagram := make([]byte, 2048)
		for {
			size, err := port.Read(datagram)
			if err != nil {
				return
			}
			_, _ = n.front.WriteTo(datagram[:size], client)
		}
	})
	return port
}

func (n *nat) forget() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, port := range n.ports {
		port.Close()
	}
	clear(n.ports)
}
