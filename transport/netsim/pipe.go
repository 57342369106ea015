package netsim

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/tickdelta/tickdelta/transport"
)

const (
	// pipeWindow is how much of the reliable lane may be sent and not yet received.
	pipeWindow = 64 << 10
	// pipeCapacity is the same for the unreliable lane, which drops beyond it.
	pipeCapacity = 1 << 20
)

// Pipe is one end of a [transport.Channel] in memory. It starts no goroutine
// and works under testing/synctest.
//
// The unreliable lane suffers every fault of its Config. The reliable lane only
// takes time: it follows Delay, Jitter and Rate, waits out Outages, and stands
// still while Loss is 1. Each lane has the whole Rate to itself.
type Pipe struct {
	mu       *sync.Mutex // shared by both ends
	peer     *Pipe
	limits   transport.Limits
	out      [2]*Link // by lane
	closed   bool
	readable chan struct{}
	writable chan struct{}
}

// NewPipe returns two ends with the lanes of limits and cfg in both directions.
func NewPipe(limits transport.Limits, cfg Config) (a, b *Pipe, err error) {
	if limits.Reliable < 0 || limits.Unreliable < 0 || limits == (transport.Limits{}) {
		return nil, nil, fmt.Errorf("netsim: limits %+v are negative or give no lane", limits)
	}
	if err := cfg.validate(); err != nil {
		return nil, nil, err
	}
	mu := new(sync.Mutex)
	end := func(stream uint64) *Pipe {
		p := &Pipe{
			mu: mu, limits: limits, out: [2]*Link{newLink(cfg, stream), newLink(cfg, stream+1)},
			readable: make(chan struct{}, 1), writable: make(chan struct{}, 1),
		}
		p.out[transport.Unreliable].capacity = pipeCapacity
		return p
	}
	a, b = end(0), end(2)
	a.peer, b.peer = b, a
	return a, b, nil
}

// Configure changes the conditions for what this end sends.
func (p *Pipe) Configure(cfg Config) error {
	if err := cfg.validate(); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, link := range p.out {
		link.configure(cfg)
	}
	signal(p.peer.readable)
	return nil
}

// Stats counts what this end has sent, on both lanes together.
func (p *Pipe) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	stats := p.out[transport.Reliable].Stats()
	stats.add(p.out[transport.Unreliable].Stats())
	return stats
}

// Limits implements [transport.Channel].
func (p *Pipe) Limits() transport.Limits { return p.limits }

// Writable implements [transport.Channel].
func (p *Pipe) Writable() <-chan struct{} { return p.writable }

// RemoteAddr implements [transport.Channel].
func (p *Pipe) RemoteAddr() net.Addr { return pipeAddr{} }

// Send implements [transport.Channel].
func (p *Pipe) Send(lane transport.Lane, msg []byte) error {
	if err := p.limits.Check(lane, len(msg)); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.ended(); err != nil {
		return err
	}
	switch link := p.out[lane]; {
	case lane == transport.Unreliable:
		link.Send(time.Now(), msg)
	case link.heldCost >= pipeWindow:
		return transport.ErrBusy
	default:
		link.sendReliably(time.Now(), msg)
	}
	signal(p.peer.readable)
	return nil
}

// Receive implements [transport.Channel].
func (p *Pipe) Receive(ctx context.Context, dst []byte) ([]byte, transport.Lane, error) {
	for ctx.Err() == nil {
		msg, lane, next, err := p.poll()
		if msg != nil || err != nil {
			return append(dst, msg...), lane, err
		}
		var arrival <-chan time.Time
		if !next.IsZero() {
			arrival = time.After(time.Until(next))
		}
		select {
		case <-arrival:
		case <-p.readable:
		case <-ctx.Done():
		}
	}
	return dst, 0, ctx.Err()
}

// poll returns a message, or when the next one arrives, or why none will.
func (p *Pipe) poll() (msg []byte, lane transport.Lane, next time.Time, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, link := range p.peer.out {
		stalled := transport.Lane(i) == transport.Reliable && link.cfg.Loss == 1
		if due, ok := link.Deadline(); ok && !stalled && (next.IsZero() || due.Before(next)) {
			lane, next = transport.Lane(i), due
		}
	}
	if p.closed || next.IsZero() {
		return nil, 0, next, p.ended()
	}
	msg, ok := p.peer.out[lane].Receive(time.Now())
	if ok && lane == transport.Reliable {
		signal(p.peer.writable)
	}
	return msg, lane, next, nil
}

// Close implements [transport.Channel]. What is under way still arrives.
func (p *Pipe) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for _, end := range []*Pipe{p, p.peer} {
		signal(end.readable)
		signal(end.writable)
	}
	return nil
}

func (p *Pipe) ended() error {
	switch {
	case p.closed:
		return fmt.Errorf("%w by this end", transport.ErrClosed)
	case p.peer.closed:
		return fmt.Errorf("%w by the peer", transport.ErrClosed)
	}
	return nil
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

type pipeAddr struct{}

func (pipeAddr) Network() string { return "netsim" }
func (pipeAddr) String() string  { return "pipe" }
