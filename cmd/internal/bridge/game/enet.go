package game

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/tickdelta/tickdelta/adapters/enet"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
	"github.com/tickdelta/tickdelta/transport"
)

// enetTimeout is libenet's longest. A game that is loading a map may not answer for that long.
const enetTimeout = 30 * time.Second

var errNotENet = errors.New("they are not ENet, or belong to no connection")

type enetConn struct {
	*enet.Conn
	buf      []byte
	stopping <-chan struct{}
}

func enetConfig(cfg Config) enet.Config {
	return enet.Config{Checksum: cfg.ENetChecksum, MaxPacket: cfg.MaxMessage, IdleTimeout: enetTimeout}
}

func dialENet(ctx context.Context, cfg Config, opening Opening) (Conn, error) {
	config := enetConfig(cfg)
	config.Channels = opening.Channels
	config.ConnectData = opening.Data
	config.Dialer = originOf(cfg, opening.Player.Addr()).dialer("udp", 0)
	conn, err := enet.Dial(ctx, cfg.Address, config)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("no ENet answer from %s: the game is down or full, or enet-checksum is wrong", cfg.Address)
	} else if err != nil {
		return nil, left(err)
	}
	return &enetConn{Conn: conn, stopping: cfg.Stopping}, nil
}

func left(err error) error {
	if gone, ok := errors.AsType[*enet.DisconnectError](err); ok {
		return &LeftError{Data: gone.Data}
	}
	return err
}

func (c *enetConn) Read() (Message, error) {
	packet, err := c.ReceivePacket(context.Background(), c.buf[:0])
	c.buf = packet.Data
	return Message{Message: packet}, left(err)
}

func (c *enetConn) Wire() Wire {
	s := c.Stats()
	return Wire{FromGame: Datagrams(s.DatagramsReceived, s.BytesReceived), ToGame: Datagrams(s.DatagramsSent, s.BytesSent)}
}

func (c *enetConn) Write(m tunnel.Message) error {
	for {
		switch err := c.SendPacket(m); {
		case errors.Is(err, transport.ErrBusy):
			<-c.Writable()
		case errors.Is(err, transport.ErrNoLane):
			// The game's server granted fewer channels than its client was told.
			return fmt.Errorf("%w: it has no channel %d", ErrUndeliverable, m.Channel)
		default:
			return err
		}
	}
}

func (c *enetConn) CloseWrite() {}

func (c *enetConn) Close(data uint32) {
	ctx, cancel := context.WithTimeout(context.Background(), enetTimeout)
	defer cancel()
	go func() {
		select {
		case <-c.stopping:
			time.AfterFunc(linger, cancel)
		case <-ctx.Done():
		}
	}()
	_ = c.DisconnectLater(ctx, data) // it closes the connection whatever it returns
}

type enetListener struct {
	listener *enet.Listener
	stopping <-chan struct{}
}

func listenENet(cfg Config) (Listener, error) {
	config := enetConfig(cfg)
	config.MaxPeers = cfg.MaxPlayers + backlog
	config.MaxPeersPerHost = cfg.MaxPlayers + backlog
	listener, err := enet.Listen(cfg.Address, config)
	if err != nil {
		return nil, err
	}
	return enetListener{listener, cfg.Stopping}, nil
}

func (l enetListener) Accept() (Conn, Opening, error) {
	conn, err := l.listener.AcceptConn(context.Background())
	if err != nil {
		return nil, Opening{}, err
	}
	return &enetConn{Conn: conn, stopping: l.stopping}, Opening{Channels: conn.Channels(), Data: conn.ConnectData()}, nil
}

func (l enetListener) Addr() net.Addr { return l.listener.Addr() }

func (l enetListener) Ignored() (uint64, error) {
	s := l.listener.Stats()
	return s.Malformed + s.Corrupt + s.ChecksumMismatch + s.Compressed + s.Refused, cmp.Or(s.LastMismatch, errNotENet)
}

func (l enetListener) Close() { _ = l.listener.Close() }
