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
	// ErrCorrupt means that the peer said hello and then broke the format. The
	// error that wraps it says how. The connection is closed.
	ErrCorrupt = streamwire.ErrCorrupt
	// ErrPlainPeer is what [Streams] returns for a client without tickdelta.
	ErrPlainPeer = errors.New("netconn: the client does not have tickdelta")
)

// Config sets up a connection. The zero Config works, and one Config may serve
// any number of connections.
type Config struct {
	// Meter, if set, counts the traffic, and records it if it is set up to. The
	// game's bytes are the Every messages of stream 0.
	Meter *traffic.Meter

	// Split, if set, cuts the game's bytes into the messages that the Meter sees.
	// Without it each Write is one. It has no effect on the wire. It sees what peers
	// send, runs on several goroutines at once, and is never told of the end of input.
	Split bufio.SplitFunc
}

// Server wraps a connection that a client has opened, and owns it from then on.
// Bytes pass through untouched until the client says hello, which an old client never does.
//
// Each Write reaches the peer as one Read, given a buffer for it and a size of at
// most 64 KiB. The result has the methods CloseWrite and CloseRead, which return
// [errors.ErrUnsupported] if conn lacks them, and NetConn, which returns conn.
func Server(conn net.Conn, config Config) net.Conn {
	c := newConn(conn, config)
	c.reader.Go(c.readClient)
	return c
}

// Client wraps a connection to a [Server], and owns it from then on. It says hello
// in the background, so nothing may have been written that the server has yet to
// read when it calls Server. The result is like Server's.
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
