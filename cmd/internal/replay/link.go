package replay

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/plugins"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

const (
	// maxDelay keeps a handshake of several round trips within the 10 s that the transports allow.
	maxDelay = 2 * time.Second

	udpOverhead = 20 + 8
	tcpOverhead = 20 + 20
)

// Network is a transport and the faults below it, the same in both directions.
type Network struct {
	Transport string
	// Loss and Duplicate are shares of the datagrams.
	Loss, Duplicate float64
	RTT             time.Duration
	// Jitter adds up to this much delay in each direction.
	Jitter time.Duration
	Seed   uint64
}

// Check returns an error that names the flag at fault, unless the network can be built.
func (n Network) Check() error {
	_, known := findAdapter(n.Transport)
	switch {
	case !known:
		return fmt.Errorf("--transport is %q, want one of %s", n.Transport, strings.Join(Transports(), ", "))
	case !(n.Loss >= 0 && n.Loss < 1):
		return fmt.Errorf("--loss is %v, want a share from 0 to below 1, such as 0.05", n.Loss)
	case !(n.Duplicate >= 0 && n.Duplicate <= 1):
		return fmt.Errorf("--dup is %v, want a share from 0 to 1, such as 0.01", n.Duplicate)
	case n.RTT < 0 || n.RTT > maxDelay:
		return fmt.Errorf("--rtt is %v, want 0 to %v", n.RTT, maxDelay)
	case n.Jitter < 0 || n.Jitter > maxDelay:
		return fmt.Errorf("--jitter is %v, want 0 to %v", n.Jitter, maxDelay)
	case overTCP(n.Transport) && (n.Loss > 0 || n.Duplicate > 0 || n.Jitter > 0):
		return errors.New(n.Transport + " takes only --rtt: --loss, --dup and --jitter would have to act on its segments, inside the system")
	}
	return nil
}

type relay interface {
	Addr() net.Addr
	Stats() netsim.RelayStats
	Close() error
}

func (n Network) relayTo(server net.Addr) (_ relay, overhead uint64, _ error) {
	if overTCP(n.Transport) {
		r, err := netsim.NewTCPRelay(server.String(), n.RTT/2)
		return r, tcpOverhead, err
	}
	r, err := netsim.NewUDPRelay(server.String(), netsim.Config{
		Seed: n.Seed, Loss: n.Loss, Duplicate: n.Duplicate, Delay: n.RTT / 2, Jitter: n.Jitter,
	})
	return r, udpOverhead, err
}

// setup is one end's Config, and its plugin if it has one.
type setup struct {
	config deltamw.Config
	plugin *plugins.Host
}

// conn is a [*deltamw.Conn] or a [*plugins.Conn].
type conn interface {
	Handshake(context.Context) error
	Publish(stream deltamw.StreamID, tick uint32, state []byte) error
	Receive(context.Context) (deltamw.Message, error)
	Stats() deltamw.Stats
	Close() error
}

// link is a server and a client, with a relay between them. The server sends.
type link struct {
	sender, receiver conn
	listener         transport.Listener
	relay            relay
	overhead         uint64
}

// connect returns when both ends have finished the handshake.
func (n Network) connect(ctx context.Context, sending, receiving setup) (*link, error) {
	chosen, _ := findAdapter(n.Transport)
	listener, dial, err := chosen.listen()
	if err != nil {
		return nil, err
	}
	between, overhead, err := n.relayTo(listener.Addr())
	if err != nil {
		listener.Close()
		return nil, err
	}
	l := &link{listener: listener, relay: between, overhead: overhead}
	if err := l.shakeHands(ctx, dial, sending, receiving); err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *link) shakeHands(ctx context.Context, dial dialer, sending, receiving setup) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	// Some listeners learn of a client only from its hello, so that end starts first.
	client, err := dial(ctx, l.relay.Addr().String())
	if err != nil {
		return fmt.Errorf("dialing: %w", err)
	}
	l.receiver, err = wrap(client, receiving)
	if err != nil {
		return err
	}
	server, err := l.listener.Accept(ctx)
	if err != nil {
		return fmt.Errorf("waiting for the client: %w", err)
	}
	l.sender, err = wrap(server, sending)
	if err != nil {
		return err
	}
	for _, end := range []conn{l.sender, l.receiver} {
		if err := end.Handshake(ctx); err != nil {
			return fmt.Errorf("handshake: %w", err)
		}
	}
	return nil
}

func wrap(channel transport.Channel, s setup) (wrapped conn, err error) {
	if s.plugin != nil {
		wrapped, err = s.plugin.Wrap(channel, s.config, worldStream)
	} else {
		wrapped, err = deltamw.Wrap(channel, s.config)
	}
	if err != nil {
		channel.Close()
		return nil, err
	}
	return wrapped, nil
}

// wireBytes counts what was sent towards the receiver, lost or not.
func (l *link) wireBytes() uint64 {
	down := l.relay.Stats().Down
	return down.SentBytes + down.Sent*l.overhead
}

func (l *link) close() {
	// Each end lingers for the other's answer, so they close together.
	var closing sync.WaitGroup
	for _, end := range []conn{l.sender, l.receiver} {
		if end != nil {
			closing.Go(func() { end.Close() })
		}
	}
	closing.Wait()
	l.listener.Close()
	l.relay.Close()
}
