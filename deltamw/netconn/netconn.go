// Package netconn compresses both directions of a [net.Conn], for two changed lines:
//
//	conn := netconn.Server(accepted, netconn.Config{})
//	conn := netconn.Client(dialed, netconn.Config{})
//
// The game keeps its framing, its router and its timeouts. A client without
// tickdelta can use the same port, and gets the bytes that it always got. Update
// the servers first: one without tickdelta takes a [Client] for junk.
//
// The connection underneath must deliver its bytes in order and without loss, as
// TCP, TLS and kcp-go do. docs/guides/dropin.md has the details.
package netconn

import (
	"bufio"
	"errors"
	"net"

	"github.com/tickdelta/tickdelta/deltamw/traffic"
	"github.com/tickdelta/tickdelta/internal/streamwire"
)

var (
	// ErrCorrupt means that the peer began as a tickdelta peer and then broke the format.
	// The error that wraps it says how, and the connection has been closed.
	ErrCorrupt = streamwire.ErrCorrupt
	// ErrPlainPeer is what [Streams] returns for a client without tickdelta.
	ErrPlainPeer = errors.New("netconn: the client does not have tickdelta")
)

// Config sets up a connection. The zero Config works, and one Config may serve
// any number of connections.
type Config struct {
	// Meter, if set, counts the connection's traffic. The Meter sees the game's bytes as
	// Every messages on stream 0.
	Meter *traffic.Meter

	// Split, if set, cuts the game's bytes into the messages that the Meter counts and
	// records. Without it, each Write is one message. It has no effect on the wire. It also
	// sees what peers send, so it must cope with any bytes. It runs on several goroutines at
	// once, and its argument atEOF is always false.
	Split bufio.SplitFunc
}

// Server wraps a connection that a client has opened, and owns it from then on. Bytes pass
// through untouched until the client says hello, which a client without tickdelta never
// does.
//
// A Write of at most 64 KiB reaches a tickdelta peer as one Read, if the buffer of that Read
// is large enough. The result also has the methods CloseWrite and CloseRead, which return
// [errors.ErrUnsupported] if conn lacks them, and the method NetConn, which returns conn.
func Server(conn net.Conn, config Config) net.Conn {
	c := newConn(conn, config)
	c.reader.Go(c.readClient)
	return c
}

// Client wraps a connection to a [Server], and owns it from then on. It says hello in the
// background, and the hello must be the first thing that the server's wrapper reads. So if
// the game has already written to conn, the server must read all of that before it calls
// Server. The result has the same methods as that of Server.
func Client(conn net.Conn, config Config) net.Conn {
	c := newConn(conn, config)
	c.greetServer()
	return c
}

// Listen returns a listener whose connections have been through [Server].
// It never waits for a client to speak.
func Listen(inner net.Listener, config Config) net.Listener {
	return listener{Listener: inner, config: config}
}

type listener struct {
	net.Listener
	config Config
}

func (l listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return Server(conn, l.config), nil
}

// Traffic returns the figures of one connection that came from [Server], [Client] or
// [Listen]. They are empty for any other connection, and without a Config.Meter.
func Traffic(wrapped net.Conn) traffic.Report {
	c, ok := wrapped.(*conn)
	if !ok {
		return traffic.Report{}
	}
	return (*traffic.Tap)(c.tap).Report()
}
