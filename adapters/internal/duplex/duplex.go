// Package duplex is a channel over a stream and datagrams that share one
// connection, as QUIC and WebTransport have them.
package duplex

import (
	"bytes"
	"context"
	"io"
	"sync/atomic"

	"github.com/tickdelta/tickdelta/adapters/internal/framed"
	"github.com/tickdelta/tickdelta/adapters/internal/mailbox"
	"github.com/tickdelta/tickdelta/internal/waitgroup"
	"github.com/tickdelta/tickdelta/transport"
)

const (
	// PacketSize is the UDP payload of every QUIC packet, and the least that QUIC
	// allows. Packets never grow, because a client cannot tell when its path has
	// changed to one that drops the larger ones.
	PacketSize = 1200
	// MaxDatagram is what such a packet holds after its flags, the longest
	// connection id and the tag of its encryption.
	MaxDatagram = PacketSize - 1 - 20 - 16
	// ReceiveWindow bounds what a peer can make us hold: 5 MB/s at 100 ms.
	ReceiveWindow = 512 << 10

	// datagramQueue messages wait in front of the 32 that quic-go holds itself.
	datagramQueue = 8
)

// Conn is the connection. Its context ends with it, and says why.
type Conn interface {
	SendDatagram(msg []byte) error
	ReceiveDatagram(ctx context.Context) ([]byte, error)
	Context() context.Context
}

// Lanes is both lanes of a channel.
type Lanes struct {
	Box      *mailbox.Box
	Reliable *framed.Lane
	Limits   transport.Limits

	conn      Conn
	datagrams chan []byte
	refused   atomic.Bool // an unreliable Send awaits Writable
	workers   waitgroup.Group
}

// Start takes over conn and its stream, whose Close must end conn. maxDatagram
// is zero if the peer takes none.
func Start(conn Conn, stream io.ReadWriteCloser, maxDatagram int) *Lanes {
	l := &Lanes{
		Box: mailbox.New(), Limits: transport.Limits{Reliable: framed.MaxMessage, Unreliable: maxDatagram},
		conn: conn, datagrams: make(chan []byte, datagramQueue),
	}
	l.Reliable = framed.Start(stream, l.Box)
	l.workers.Go(l.sendDatagrams)
	l.workers.Go(l.receiveDatagrams)
	return l
}

// sendDatagrams does the waiting for Send: SendDatagram blocks under congestion.
func (l *Lanes) sendDatagrams() {
	for {
		select {
		case msg := <-l.datagrams:
			l.wakeRefusedSender()
			if err := l.conn.SendDatagram(msg); err != nil {
				l.Box.CountUnsent()
			}
		case <-l.conn.Context().Done():
			l.Box.WakeSender()
			l.Box.TakeTheRest()
			return
		}
	}
}

func (l *Lanes) wakeRefusedSender() {
	if len(l.datagrams) == 0 && l.refused.Load() {
		l.refused.Store(false)
		l.Box.WakeSender()
	}
}

func (l *Lanes) receiveDatagrams() {
	for {
		switch msg, err := l.conn.ReceiveDatagram(context.Background()); {
		case err != nil:
			return
		case len(msg) == 0:
			l.Box.CountMalformed()
		default:
			l.Box.Put(transport.Unreliable, msg)
		}
	}
}

// Send implements [transport.Channel].
func (l *Lanes) Send(lane transport.Lane, msg []byte) error {
	if err := l.Limits.Check(lane, len(msg)); err != nil {
		return err
	}
	if err := l.Box.Err(); err != nil {
		return err
	}
	if cause := context.Cause(l.conn.Context()); cause != nil {
		return mailbox.Broken(cause)
	}
	if lane == transport.Reliable {
		return l.Reliable.Send(msg)
	}
	select {
	case l.datagrams <- bytes.Clone(msg):
		return nil
	default:
	}
	l.refused.Store(true)
	// The queue may have emptied before the flag was set.
	l.wakeRefusedSender()
	return l.Box.Busy()
}

// Close says goodbye, ends the connection and waits for the goroutines.
func (l *Lanes) Close() {
	l.Reliable.Close()
	l.workers.Wait()
}
