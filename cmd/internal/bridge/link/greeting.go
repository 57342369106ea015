package link

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
	"github.com/tickdelta/tickdelta/transport"
)

// Version is that of the link's protocol.
const Version = 1

// maxGreeting bounds a greeting or a notice.
const maxGreeting = 4096

// firstDialWait is several round trips of any link that a game can be played on.
const firstDialWait = 3 * time.Second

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

	// Index chooses among the server's games of the same protocol, from 0.
	Index int `json:"index,omitempty"`
	// Flow names the socket of a UDP game's client. Sessions of one flow reach the game from one port.
	Flow string `json:"flow,omitempty"`
	// Mux says that the client knows [Muxed].
	Mux bool `json:"mux,omitempty"`
	// Probe asks only whether the server would take this hello.
	Probe bool `json:"probe,omitempty"`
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

	// Index repeats the Hello's, which a server with only one game ignores.
	Index int `json:"index,omitempty"`
	// Mux says that both ends use one, on this channel and on any that resumes the session.
	Mux bool `json:"mux,omitempty"`
	// QueryMS is the silence, in milliseconds, after which the client may take a session for a query.
	QueryMS uint16 `json:"query_ms,omitempty"`
}

// NewName returns a random name for a session or a flow.
func NewName() string { return rand.Text()[:10] }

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
	// Query says that the session which closes was a server browser's.
	Query bool `json:"query,omitempty"`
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
func Open(ctx context.Context, cfg Config, hello Hello) (Channel, Welcome, error) {
	channel, err := dialPatiently(ctx, cfg)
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

// dialPatiently starts afresh when a dial goes unanswered. A handshake's repeats
// grow ever further apart, and a server that has just taken over cannot finish
// one that its predecessor began.
func dialPatiently(ctx context.Context, cfg Config) (Channel, error) {
	for wait := firstDialWait; ; wait *= 2 {
		attempt, cancel := context.WithTimeout(ctx, wait)
		channel, err := Dial(attempt, cfg)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			return channel, err
		}
	}
}

// Probe returns nil if a server bridge answers and finds no fault with the hello. It opens no session.
func Probe(ctx context.Context, cfg Config, hello Hello) error {
	// A server that knows no probes refuses to resume this, and so leaves the game alone too.
	hello.Probe = true
	hello.Resume = "probe"
	channel, _, err := Open(ctx, cfg, hello)
	if refused, ok := errors.AsType[*RefusedError](err); ok && refused.Code == RefusedSession {
		return nil
	}
	if err != nil {
		return err
	}
	return channel.Close()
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
	case w.Index != hello.Index:
		return w, &RefusedError{Code: RefusedProtocol, Reason: "the server is of a release that carries only one port"}
	}
	return w, nil
}
