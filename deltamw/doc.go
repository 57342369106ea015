// Package deltamw sends a game's state as differences from what the receiver
// has confirmed installing, and recovers by itself from loss, reordering and
// restarts. The receiver gets the exact bytes that were sent, or a named error.
//
// There are two ways in. A game that already has a read loop and message ids
// carries the bytes of an [Endpoint] inside one of them. A new game hands a
// [transport.Channel] to [Wrap] and gets a [Conn]. A [Room] publishes one tick
// to many of either. A game that only wants its net.Conn compressed takes
// package netconn, and package session keeps a Conn alive across broken links.
//
// For each message, ask whether it may be skipped:
//
//   - Complete state may, because the next one replaces it. Use Publish.
//   - Events, commands and lists of changed entities may not. Use Send, which
//     codes each with all earlier ones known.
//   - What was a plain datagram may be lost but is never replaced. Use Post, and
//     for a player's inputs, [Config.Redundant].
//
// The zero [Config] works, and two ends speak the newest wire version that both have.
package deltamw

import "github.com/tickdelta/tickdelta/deltamw/internal/wire"

// WireVersion is the newest version of the wire format that this release speaks.
const WireVersion = wire.Version
