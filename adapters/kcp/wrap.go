// Package kcp makes a [transport.Channel] of KCP, in two ways.
//
// [Wrap] takes the kcp-go session that a game already has. [Listen] and [Dial]
// speak kcp2k, the dialect of Mirror's Unity clients, which adds a handshake,
// an unreliable lane, keep-alives and a goodbye. The two do not talk to each other.
package kcp

import (
	"context"
	"net"
	"reflect"
	"time"

	kcpgo "github.com/xtaci/kcp-go/v5"

	"github.com/tickdelta/tickdelta/adapters/internal/framed"
	"github.com/tickdelta/tickdelta/adapters/internal/mailbox"
	"github.com/tickdelta/tickdelta/internal/udpsock"
	"github.com/tickdelta/tickdelta/transport"
)

// ErrFraming ends a [Session], together with [transport.ErrClosed], when the
// peer's bytes are not length-framed messages.
var ErrFraming = framed.ErrFraming

// Stats counts the traffic, refusals and drops of a [Session] or a [Channel].
type Stats struct {
	// Busy counts the sends that returned ErrBusy.
	Busy uint64
	// Overflowed counts unreliable messages that waited too long for Receive.
	Overflowed uint64
	// Unsent counts datagrams that kcp-go or the system would not take.
	Unsent uint64
	// Malformed counts datagrams that made no sense or had the wrong cookie.
	Malformed uint64
	// BytesSent and BytesReceived count a Channel's UDP payload, acks and pings
	// included. They are zero for a Session, because kcp-go does not tell.
	BytesSent, BytesReceived uint64
	// DatagramsSent and DatagramsReceived count the datagrams that held those bytes.
	DatagramsSent, DatagramsReceived uint64
}

// Session is a [transport.Channel] over a kcp-go session.
type Session struct {
	remote   net.Addr
	box      *mailbox.Box
	reliable *framed.Lane
	oob      *outOfBand // nil if the session has no such lane
}

// Wrap takes over a KCP session, or a connection layered on one such as TLS.
// It clears the deadlines, and lowers an MTU of 1,400, kcp-go's default, to the
// 1,232 that every IPv6 path carries. It keeps all other settings, so tune the
// session first: with kcp-go's defaults, 5% loss makes it fall behind for good.
// SetNoDelay(1, 10, 2, 1) and SetWindowSize(256, 256) suit a game.
//
// If conn is itself a *kcp.UDPSession with FEC on, the unreliable lane appears
// once the peer has answered an out-of-band probe. Any layer on top may encrypt,
// and those packets would bypass it, so such a conn has the reliable lane only.
//
// KCP has no keep-alive: a peer that vanishes is for the caller to time out.
// Close the Session, not conn, also after it has ended.
func Wrap(conn net.Conn) *Session {
	s := &Session{remote: conn.RemoteAddr(), box: mailbox.New()}
	if session, ok := framed.Innermost(conn).(*kcpgo.UDPSession); ok {
		lowerDefaultMTU(session)
	}
	if session, ok := conn.(*kcpgo.UDPSession); ok {
		s.oob = startOutOfBand(session, s.box)
	}
	s.reliable = framed.StartConn(unhurried{conn}, s.box)
	return s
}

// lowerDefaultMTU leaves an MTU alone that the game has chosen. kcp-go does not
// tell it, so this reads what is left of it for KCP, and compares that with what
// the default leaves. Should a release of kcp-go lose the field, a test fails.
func lowerDefaultMTU(session *kcpgo.UDPSession) {
	machine := reflect.ValueOf(session).Elem().FieldByName("kcp")
	if machine.Kind() != reflect.Pointer {
		return
	}
	field := machine.Elem().FieldByName("mtu")
	if !field.CanUint() {
		return
	}
	chosen := int(field.Uint())
	session.SetMtu(udpsock.SafeDatagram)
	headers := udpsock.SafeDatagram - int(field.Uint())
	if chosen+headers != kcpgo.IKCP_MTU_DEF {
		session.SetMtu(chosen + headers)
	}
}

// unhurried gives kcp-go's send worker a moment before Close discards its
// queue, which holds the answer to the peer's goodbye or the ack of it.
type unhurried struct{ net.Conn }

func (c unhurried) NetConn() net.Conn { return c.Conn }

func (c unhurried) Close() error {
	time.Sleep(2 * time.Millisecond)
	return c.Conn.Close()
}

// Limits implements [transport.Channel]: 2 MiB on the reliable lane, and on the
// unreliable one what fits in a packet.
func (s *Session) Limits() transport.Limits {
	limits := transport.Limits{Reliable: framed.MaxMessage}
	if s.oob != nil && s.oob.open.Load() {
		limits.Unreliable = s.oob.limit
	}
	return limits
}

// Send implements [transport.Channel].
func (s *Session) Send(lane transport.Lane, msg []byte) error {
	if err := s.Limits().Check(lane, len(msg)); err != nil {
		return err
	}
	if lane == transport.Reliable {
		return s.reliable.Send(msg)
	}
	if err := s.box.Err(); err != nil {
		return err
	}
	s.oob.send(oobMessage, msg)
	return nil
}

// UseShortFrames implements [transport.ShortFramer].
func (s *Session) UseShortFrames() { s.reliable.UseShortFrames() }

// Writable implements [transport.Channel].
func (s *Session) Writable() <-chan struct{} { return s.box.Writable() }

// Receive implements [transport.Channel].
func (s *Session) Receive(ctx context.Context, dst []byte) ([]byte, transport.Lane, error) {
	return s.box.Receive(ctx, dst)
}

// RemoteAddr implements [transport.Channel].
func (s *Session) RemoteAddr() net.Addr { return s.remote }

// Stats returns the counters.
func (s *Session) Stats() Stats { return Stats(s.box.Stats()) }

// Close implements [transport.Channel]. It tells the peer, and waits up to half
// a second for it to confirm.
func (s *Session) Close() error {
	s.reliable.Close()
	if s.oob != nil {
		s.oob.stop()
	}
	return nil
}
