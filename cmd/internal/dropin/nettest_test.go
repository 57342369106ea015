package dropin

import (
	"crypto/tls"
	"errors"
	"net"
	"testing"

	"golang.org/x/net/nettest"

	"github.com/tickdelta/tickdelta/deltamw/netconn"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

type ends func() (server, client net.Conn)

func tcp() (server, client net.Conn) {
	listener := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	client = testkit.Must(net.Dial("tcp", listener.Addr().String()))
	return testkit.Must(listener.Accept()), client
}

func overTLS() (server, client net.Conn) {
	serverTLS, clientTLS := testkit.TLS()
	server, client = tcp()
	return tls.Server(server, serverTLS), tls.Client(client, clientTLS)
}

func wrapped(open ends) ends {
	return func() (server, client net.Conn) {
		server, client = open()
		return netconn.Server(server, netconn.Config{}), netconn.Client(client, netconn.Config{})
	}
}

// greeted waits for the hello. Until then a server's writes go straight to TLS, where a timeout is final.
func greeted(open ends) ends {
	return func() (server, client net.Conn) {
		server, client = open()
		testkit.Must(client.Write([]byte{0}))
		testkit.Must(server.Read(make([]byte, 1)))
		return server, client
	}
}

func oldClient() (server, client net.Conn) {
	server, client = tcp()
	return netconn.Server(server, netconn.Config{}), client
}

func swapped(open ends) ends {
	return func() (client, server net.Conn) {
		server, client = open()
		return client, server
	}
}

func TestItBehavesAsANetConn(t *testing.T) {
	for name, open := range map[string]ends{
		"server on TCP":           wrapped(tcp),
		"client on TCP":           swapped(wrapped(tcp)),
		"server on TLS":           greeted(wrapped(overTLS)),
		"client on a pipe":        swapped(wrapped(net.Pipe)),
		"server on a pipe":        wrapped(net.Pipe),
		"client on TLS":           swapped(wrapped(overTLS)),
		"server of an old client": oldClient,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			nettest.TestConn(t, func() (c1, c2 net.Conn, stop func(), err error) {
				c1, c2 = open()
				return c1, c2, func() { _ = errors.Join(c1.Close(), c2.Close()) }, nil
			})
		})
	}
}
