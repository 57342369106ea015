// Package compare plays a trace through each way of sending it, on virtual time,
// and says what the wire would carry and which way to take.
package compare

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"time"

	"github.com/tickdelta/tickdelta/internal/ipcost"
	"github.com/tickdelta/tickdelta/internal/printable"
	"github.com/tickdelta/tickdelta/internal/trace"
	"github.com/tickdelta/tickdelta/transport"
)

// network is a transport that a game may have.
type network struct {
	costs                ipcost.Link
	reliable, unreliable bool
	// byteStream says that the game has a net.Conn, on which messages need framing.
	byteStream bool
}

// hasAdapter reports whether a Conn gets a channel with both lanes, which notices a dead
// peer by itself. It then chooses each packet's lane, whichever the game uses today.
func (n network) hasAdapter() bool { return n.reliable && n.unreliable && !n.byteStream }

var networks = map[string]network{
	"kcp":   {costs: ipcost.KCP, reliable: true, unreliable: true, byteStream: true},
	"tcp":   {costs: ipcost.TCP, reliable: true, byteStream: true},
	"kcp2k": {costs: ipcost.Kcp2k, reliable: true, unreliable: true},
	"enet":  {costs: ipcost.ENet, reliable: true, unreliable: true},
	"quic":  {costs: ipcost.QUIC, reliable: true, unreliable: true},
	"udp":   {costs: ipcost.UDP, unreliable: true},
}

// Transports returns the names that Options.Transport takes.
func Transports() []string { return slices.Sorted(maps.Keys(networks)) }

// Options describes the game's network and its messages.
type Options struct {
	Transport string
	Lane      transport.Lane
	RoundTrip time.Duration
	// Framing is the size of the length that the game puts before each reliable message.
	Framing int
	// State says that each message is complete state, which may be skipped for a newer one.
	State bool
	// Length, if set, is how much of the trace to play.
	Length time.Duration
	// TypeOffset and TypeSize locate the bytes that tell a message's type.
	TypeOffset, TypeSize int
}

const (
	maxRoundTrip = 2 * time.Second
	maxFraming   = 8
	maxTypeSize  = 32
	// maxLength keeps one damaged time from costing weeks of simulated keep-alives.
	maxLength = 24 * time.Hour
)

// Check returns an error that names the flag which makes no sense.
func (o Options) Check() error {
	n, known := networks[o.Transport]
	switch {
	case !known:
		return fmt.Errorf("--transport is %q, want one of %v", o.Transport, Transports())
	case o.Lane == transport.Reliable && !n.reliable, o.Lane == transport.Unreliable && !n.unreliable:
		return fmt.Errorf("--lane is %v, which %s does not have", o.Lane, o.Transport)
	case o.RoundTrip < 0 || o.RoundTrip > maxRoundTrip:
		return fmt.Errorf("--rtt is %v, want 0s to %v", o.RoundTrip, maxRoundTrip)
	case o.Framing < 0 || o.Framing > maxFraming:
		return fmt.Errorf("--framing is %d, want 0 to %d", o.Framing, maxFraming)
	case o.Length < 0:
		return fmt.Errorf("--length is %v, want it positive", o.Length)
	case o.TypeOffset < 0:
		return fmt.Errorf("--type-offset is %d, want at least 0", o.TypeOffset)
	case o.TypeSize < 1 || o.TypeSize > maxTypeSize:
		return fmt.Errorf("--type-size is %d, want 1 to %d", o.TypeSize, maxTypeSize)
	}
	return nil
}

// Result is the comparison for one trace. Its text is safe to print.
type Result struct {
	Trace       string  `json:"trace"`
	Seconds     float64 `json:"seconds"`
	Messages    int     `json:"messages"`
	Bytes       int     `json:"bytes"`
	Transport   string  `json:"transport"`
	Lane        string  `json:"lane"`
	RoundTripMS float64 `json:"rtt_ms"`
	// Ways begins with no compression.
	Ways []Outcome `json:"ways"`
	// Failures names the ways that could not carry the trace, and why.
	Failures []string `json:"failures,omitempty"`
	Types    []Type   `json:"types"`
	Advice   Advice   `json:"advice"`
}

// Outcome is what one way costs.
type Outcome struct {
	Name      string `json:"name"`
	Tickdelta bool   `json:"tickdelta"`
	// Cost is the sum of Forward, the direction of the trace, and Back.
	Cost
	Forward Cost `json:"forward"`
	Back    Cost `json:"back"`
	// Ratio is the IP bytes as a share of those without compression.
	Ratio float64 `json:"ratio"`
	// SenderCPU and ReceiverCPU are for the whole trace, and Memory is what both ends hold after it.
	SenderCPU   time.Duration `json:"sender_cpu_ns"`
	ReceiverCPU time.Duration `json:"receiver_cpu_ns"`
	Memory      int64         `json:"memory_bytes"`
	// Skipped counts the messages that gave way to newer ones.
	Skipped int `json:"skipped"`
	// Timeline has the IP bytes of each of some equal parts of the trace.
	Timeline []uint64 `json:"timeline"`

	way way
}

// Cost is a number of datagrams, and their bytes from the IPv4 header on.
type Cost struct {
	Datagrams uint64 `json:"datagrams"`
	Bytes     uint64 `json:"ip_bytes"`
}

// Run compares all ways that fit a trace. It tells announce the name of each.
func Run(ctx context.Context, recording *trace.Trace, options Options, announce func(string)) (*Result, error) {
	if err := options.Check(); err != nil {
		return nil, err
	}
	s := newScript(recording, options)
	if s.bytes == 0 {
		return nil, errors.New("its messages are all empty")
	}
	if s.length > maxLength {
		return nil, fmt.Errorf("it lasts %v, and at most %v can be played; choose a part with --length", s.length, maxLength)
	}
	result := &Result{
		Trace:       printable.Text(recording.Name),
		Seconds:     s.length.Seconds(),
		Messages:    len(s.messages),
		Bytes:       s.bytes,
		Transport:   options.Transport,
		Lane:        options.Lane.String(),
		RoundTripMS: options.RoundTrip.Seconds() * 1000,
	}
	for _, w := range waysFor(s) {
		announce(result.Trace + " " + w.name)
		outcome, err := measure(ctx, s, w)
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err != nil && !w.tickdelta:
			return nil, fmt.Errorf("%s: %w", w.name, err)
		case err != nil:
			result.Failures = append(result.Failures, printable.Text(w.name+": "+err.Error()))
		default:
			result.Ways = append(result.Ways, outcome)
		}
	}
	for i := range result.Ways {
		result.Ways[i].Ratio = float64(result.Ways[i].Bytes) / float64(result.Ways[0].Bytes)
	}
	result.Advice = advise(result.Ways, len(s.messages), s.State)
	var err error
	result.Types, err = countTypes(ctx, s)
	return result, err
}

func measure(ctx context.Context, s *script, w way) (Outcome, error) {
	books := newLedger(s)
	ends, err := w.play(ctx, s, books)
	if err != nil {
		return Outcome{}, err
	}
	held := liveHeap()
	runtime.KeepAlive(ends)
	held -= liveHeap()

	outcome := books.close()
	outcome.Name = w.name
	outcome.Tickdelta = w.tickdelta
	outcome.Memory = max(held, 0)
	outcome.way = w
	return outcome, nil
}

// liveHeap collects twice, which empties the pools that connections share.
func liveHeap() int64 {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
