package link

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
	"github.com/tickdelta/tickdelta/transport"
)

// Version is that of the link's protocol.
const Version = 1

// maxGreeting bounds a greeting or a notice.
const maxGreeting = 4096

// ErrNotBridge means that the other end speaks some other protocol.
var ErrNotBridge = errors.New("the other end does not speak the bridge's protocol")

// Hello is a client's first message on a channel.
type Hello struct {
	Bridge int    `json:"bridge"`
	Token  string `json:"token,omitempty"`
	// Game, if set, must be the server's.
	Game     tunnel.Game `json:"game,omitempty"`
	Channels uint8       `json:"channels,omitempty"`
	Data     uint32      `json:"data,omitempty"`
	// Resume is the Secret of the session that this channel takes over.
	Resume string `json:"resume,omitempty"`
}

// Welcome is the server's answer. With Refused set, only Reason and Data count.
type Welcome struct {
	Bridge  int    `json:"bridge"`
	Refused string `json:"refused,omitempty"`
	Reason  string `json:"reason,omitempty"`
	Data    uint32 `json:"data,omitempty"`

	// Session names the player in both ends' logs.
	Session string         `json:"session,omitempty"`
	Secret  string         `json:"secret,omitempty"`
	Game    tunnel.Game    `json:"game,omitempty"`
	Headers bool           `json:"headers,omitempty"`
	Framing tunnel.Framing `json:"framing,omitzero"`
	// Plugins has, for each rule, the identity of its plugin or "".
	Plugins []string `json:"plugins,omitempty"`
}

// Why a server refuses, as Welcome.Refused and the metrics have it.
const (
	RefusedProtocol   = "protocol"
	RefusedDenied     = "denied"
	RefusedToken      = "token"
	RefusedFull       = "full"
	RefusedPerAddress = "per_address"
	RefusedDraining   = "draining"
	RefusedGame       = "game"
	RefusedSession    = "session"
)

// Refusals returns every cause for which a server refuses.
func Refusals() []string {
	return []string{
		RefusedProtocol, RefusedDenied, RefusedToken, RefusedFull, RefusedPerAddress, RefusedDraining, RefusedGame, RefusedSession,
	}
}

// RefusedError is a Welcome that refuses.
type RefusedError struct {
	Code, Reason string
	// Data is ENet's disconnect data, if it was the game that refused.
	Data uint32
}

func (e *RefusedError) Error() string { return e.Reason }

// Notice is a message of [tunnel.ControlStream].
type Notice struct {
	Type   string `json:"type"`
	Data   uint32 `json:"data,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// The types of a Notice. Others are ignored.
const (
	// NoticeEOF says that a TCP game sends no more.
	NoticeEOF = "eof"
	// NoticeClose ends the session.
	NoticeClose = "close"
)

// Encode returns a greeting or a notice as it is sent.
func Encode[T Hello | Welcome | Notice](message T) []byte {
	b, _ := json.Marshal(message) // these types cannot fail
	return b
}

// Decode reverses Encode.
func Decode[T Hello | Welcome | Notice](b []byte) (message T, err error) {
	if len(b) > maxGreeting || json.Unmarshal(b, &message) != nil {
		return message, ErrNotBridge
	}
	return message, nil
}

// Await returns a channel's first reliable message. Unreliable ones that
// overtake it are the start of deltamw's handshake, which repeats itself.
func Await[T Hello | Welcome](ctx context.Context, channel transport.Channel) (message T, err error) {
	var b []byte
	for lane := transport.Unreliable; lane != transport.Reliable; {
		b, lane, err = channel.Receive(ctx, b[:0])
		if err != nil {
			return message, err
		}
	}
	return Decode[T](b)
}

// Open dials a server bridge and greets it. A refusal is a [*RefusedError].
func Open(ctx context.Context, cfg Config, hello Hello) (transport.Channel, Welcome, error) {
	channel, err := Dial(ctx, cfg)
	if err != nil {
		return nil, Welcome{}, err
	}
	welcome, err := greet(ctx, channel, hello)
	if err != nil {
		_ = channel.Close()
		return nil, Welcome{}, err
	}
	return channel, welcome, nil
}

func greet(ctx context.Context, channel transport.Channel, hello Hello) (Welcome, error) {
	hello.Bridge = Version
	if err := channel.Send(transport.Reliable, Encode(hello)); err != nil {
		return Welcome{}, err
	}
	w, err := Await[Welcome](ctx, channel)
	switch {
	case err != nil:
		return w, err
	case slices.Contains(Refusals(), w.Refused):
		return w, &RefusedError{Code: w.Refused, Reason: w.Reason, Data: w.Data}
	case w.Refused != "":
		// The code becomes a metric's label, so a server must not choose it freely.
		return w, &RefusedError{Code: RefusedProtocol, Reason: w.Reason}
	case w.Bridge != Version || len(w.Plugins) > tunnel.MaxRules:
		return w, ErrNotBridge
	}
	if err := w.Framing.Check(); err != nil {
		return w, fmt.Errorf("%w: %w", ErrNotBridge, err)
	}
	return w, nil
}
