// Package game is the bridge's side that faces an unmodified game: it dials a
// game's server, or stands in for one, in UDP, TCP, KCP or ENet.
package game

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
)

// linger is how long Close waits for the game to take the last messages.
const linger = 2 * time.Second

// ErrUndeliverable means that one message cannot be written, and that the connection goes on.
var ErrUndeliverable = errors.New("the game cannot take the message")

// LeftError means that the game ended the connection, or refused it, in ENet's way.
type LeftError struct{ Data uint32 }

func (e *LeftError) Error() string { return fmt.Sprintf("the game disconnected with data %d", e.Data) }

// Config describes a game's side.
type Config struct {
	Game    tunnel.Game
	Address string
	// MaxMessage is the largest message that Read returns.
	MaxMessage int
	// MaxPlayers caps a listener's connections.
	MaxPlayers   int
	KCP          KCPConfig
	ENetChecksum bool
	// Stopping is closed when the bridge shuts down. Until then an ENet game may take long over its last packets.
	Stopping <-chan struct{}
}

// Opening is what a game's client said when it connected, for its server to hear.
type Opening struct {
	// Channels is the number of ENet channels.
	Channels int
	// Data is ENet's connect data, or KCP's conversation id.
	Data uint32
}

// Conn is one player's connection to a game's server or client. One goroutine
// may read while another writes, and any may close.
type Conn interface {
	// Read waits for the next message, which is valid until the next call.
	// io.EOF means that the game sends no more but may still listen. A TCP or
	// KCP connection cuts its bytes as framing says, which must not change.
	Read(framing tunnel.Framing) (tunnel.Message, error)
	// Write waits until the connection takes the message. After an error other
	// than ErrUndeliverable, Read fails too once it has returned what had arrived.
	Write(m tunnel.Message) error
	// CloseWrite tells a TCP game that no more will come. The others have no way to.
	CloseWrite()
	// Close gives written messages a bounded time to arrive, ends the connection
	// with ENet's disconnect data, and wakes Read and Write. It may be called twice.
	Close(data uint32)

	LocalAddr() net.Addr
	RemoteAddr() net.Addr
}

// Listener stands in for a game's server.
type Listener interface {
	// Accept waits for the next player. It fails after Close.
	Accept() (Conn, Opening, error)
	Addr() net.Addr
	// Ignored returns how many datagrams reached no player, and the reason for the last if it is known.
	Ignored() (uint64, error)
	Close()
}

// Dial opens a connection of its own to the game's server.
func Dial(ctx context.Context, cfg Config, opening Opening) (Conn, error) {
	switch cfg.Game {
	case tunnel.UDP:
		return dialUDP(ctx, cfg)
	case tunnel.TCP:
		return dialTCP(ctx, cfg)
	case tunnel.KCP:
		return dialKCP(ctx, cfg, opening)
	case tunnel.ENet:
		return dialENet(ctx, cfg, opening)
	}
	return nil, fmt.Errorf("no game protocol %q", cfg.Game)
}

// Listen waits for a game's clients.
func Listen(cfg Config) (Listener, error) {
	switch cfg.Game {
	case tunnel.UDP:
		return listenUDP(cfg)
	case tunnel.TCP:
		return listenTCP(cfg)
	case tunnel.KCP:
		return listenKCP(cfg)
	case tunnel.ENet:
		return listenENet(cfg)
	}
	return nil, fmt.Errorf("no game protocol %q", cfg.Game)
}

// Silent reports whether a game's clients leave without a word, so that only a timeout ends their connections.
func Silent(game tunnel.Game) bool { return game == tunnel.UDP || game == tunnel.KCP }
