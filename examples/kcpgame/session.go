package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"time"

	"github.com/xtaci/kcp-go/v5"
)

// The game's messages. Each is an id, a 16-bit length and a body.
const (
	msgJoin  = 1 // to the server, empty
	msgWorld = 2 // to a client: a 32-bit tick, then the whole state
	// tickdelta: in both directions, one packet of an Endpoint.
	msgTickdelta = 3

	maxBody = math.MaxUint16
	// timeout drops a peer that has vanished, which KCP itself never does.
	timeout = 10 * time.Second
)

// session is the game's own connection, which tickdelta leaves as it was.
type session struct {
	*kcp.UDPSession
	received int
}

func newSession(conn *kcp.UDPSession) *session {
	conn.SetNoDelay(1, 10, 2, 1)
	conn.SetWindowSize(256, 256)
	return &session{UDPSession: conn}
}

// dial connects to a server on this machine and joins its match.
func dial(server net.Addr) (*session, error) {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	const ownsSocket = true
	conn, err := kcp.NewConn4(rand.Uint32(), server, nil, 0, 0, ownsSocket, socket)
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	s := newSession(conn)
	if err := s.send(msgJoin, nil); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *session) send(id byte, body []byte) error {
	if len(body) > maxBody {
		return fmt.Errorf("message %d is %d bytes, the limit is %d", id, len(body), maxBody)
	}
	if err := s.SetWriteDeadline(time.Now().Add(timeout)); err != nil {
		return err
	}
	_, err := s.Write(append(binary.LittleEndian.AppendUint16([]byte{id}, uint16(len(body))), body...))
	return err
}

func (s *session) receive() (id byte, body []byte, err error) {
	var header [3]byte
	if _, err := io.ReadFull(s, header[:]); err != nil {
		return 0, nil, err
	}
	body = make([]byte, binary.LittleEndian.Uint16(header[1:]))
	if _, err := io.ReadFull(s, body); err != nil {
		return 0, nil, err
	}
	s.received += len(header) + len(body)
	return header[0], body, nil
}
