package enet

import (
	"fmt"

	"github.com/tickdelta/tickdelta/adapters/enet/internal/machine"
	"github.com/tickdelta/tickdelta/internal/enet/wire"
)

// Why a connection failed. Match them with [errors.Is].
var (
	// ErrTimeout means that the peer acknowledged nothing for Config.IdleTimeout.
	ErrTimeout = machine.ErrTimeout
	// ErrChecksum means that Config.Checksum differs from the peer's setting.
	ErrChecksum = machine.ErrChecksum
	// ErrCompressed means that the peer compresses its datagrams.
	ErrCompressed = wire.ErrCompressed
	// ErrProtocol means that the peer sent what no ENet sends.
	ErrProtocol = machine.ErrProtocol
)

// DisconnectError means that the peer ended the connection, or refused it.
// Find it with [errors.As].
type DisconnectError struct {
	// Data is the number that the peer disconnected with.
	Data uint32
}

func (e *DisconnectError) Error() string {
	return fmt.Sprintf("%v with data %d", machine.ErrRemote, e.Data)
}
