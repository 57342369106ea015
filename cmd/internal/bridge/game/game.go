// Package game is the bridge's side that faces an unmodified game: it dials a
// game's server, or stands in for one, in UDP, TCP, KCP or ENet.
package game

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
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
	// Framing says where the messages of a TCP or KCP game end, after its first Greeting bytes.
	Framing  tunnel.Framing
	Greeting int
	// Source is for Dial.
	Source Source
	// MaxPlayers caps a listener's connections.
	MaxPlayers   int
	KCP          KCPConfig
	ENetChecksum bool
	// Stopping is closed when the bridge shuts down. Until then an ENet game may take long over its last packets.
	Stopping <-chan struct{}
}

// URL returns the game's address as the settings have it.
func (c Config) URL() string { return string(c.Game) + "://" + c.Address }

// Message is what [Conn.Read] returns.
type Message struct {
	tunnel.Message
	// Piece marks bytes that may not be one whole message, and so must never be skipped.
	Piece bool
	// Misfit is set once, on the first bytes that do not follow Config.Framing. It wraps [tunnel.ErrFraming].
	Misfit error
}

// Opening is what a game's client said when it connected, for its server to hear.
type Opening struct {
	// Channels is the number of ENet channels.
	Channels int
	// Data is ENet's connect data, or KCP's conversation id.
	Data uint32
	// Player is the address of the player's bridge. Only Dial needs it.
	Player netip.AddrPort
	// Port, unless it is zero or taken, is the port that a UDP game hears from.
	Port uint16
}

// Conn is one player's connection to a game's server or client. One goroutine
// may read while another writes, and any may close.
type Conn interface {
	// Read waits for the next message, which is valid until the next call.
	// io.EOF means that the game sends no more but may still listen.
	Read() (Message, error)
	// Write waits until the connection takes the message. After an error other
	// than ErrUndeliverable, Read fails too once it has returned what had arrived.
	Write(m tunnel.Message) error
	// CloseWrite tells a TCP game that no more will come. The others have no way to.
	CloseWrite()
	// Close gives written messages a bounded time to arrive, ends the connection
	// with ENet's disconnect data, and wakes Read and Write. It may be called twice.
	Close(data uint32)

	// Wire returns the traffic so far. It may be called after Close.
	Wire() Wire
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
		return dialUDP(ctx, cfg, opening)
	case tunnel.TCP:
		return dialTCP(ctx, cfg, opening)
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
