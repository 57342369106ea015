package netsim

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/tickdelta/tickdelta/internal/waitgroup"
)

// A direction holds up to 1,024 reads of up to 16 KiB; then it stops reading.
const (
	chunkSize   = 16 << 10
	chunksAhead = 1024
)

// TCPRelay stands between TCP clients and a server on loopback and delays
// their bytes. It cannot lose them: that happens below TCP. Its methods may be
// called from any goroutine.
type TCPRelay struct {
	front  *net.TCPListener
	server *net.TCPAddr
	delay  time.Duration
	cancel context.CancelFunc
	slots  chan struct{}
	wg     waitgroup.Group

	mu    sync.Mutex
	stats RelayStats
}

// NewTCPRelay relays to server, a loopback address, with delay in each direction.
func NewTCPRelay(server string, delay time.Duration) (*TCPRelay, error) {
	if err := (Config{Delay: delay}).validate(); err != nil {
		return nil, err
	}
	target, err := loopback(server)
	if err != nil {
		return nil, err
	}
	front, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(target.Addr(), 0)))
	if err != nil {
		return nil, fmt.Errorf("netsim: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	r := &TCPRelay{
		front: front, server: net.TCPAddrFromAddrPort(target), delay: delay, cancel: cancel,
		slots: make(chan struct{}, maxRelayClients),
	}
	r.wg.Go(func() { r.accept(ctx) })
	return r, nil
}

// Addr returns the address that clients dial in place of the server's.
func (r *TCPRelay) Addr() net.Addr { return r.front.Addr() }

// Stats counts the bytes of the streams. Sent and Delivered count the relay's
// reads, which come close to segments while writes are small and apart.
func (r *TCPRelay) Stats() RelayStats {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.stats
}

// Close cuts every connection and waits for the relay's goroutines.
func (r *TCPRelay) Close() error {
	r.cancel()
	_ = r.front.Close()
	r.wg.Wait()
	return nil
}

func (r *TCPRelay) accept(ctx context.Context) {
	for {
		client, err := r.front.AcceptTCP()
		if err != nil {
			return
		}
		select {
		case r.slots <- struct{}{}:
			r.wg.Go(func() {
				r.serve(ctx, client)
				<-r.slots
			})
		default:
			r.refuse(client)
		}
	}
}

func (r *TCPRelay) refuse(client net.Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stats.Refused++
	_ = client.Close()
}

func (r *TCPRelay) serve(ctx context.Context, client *net.TCPConn) {
	server, err := net.DialTCP("tcp", nil, r.server)
	if err != nil {
		r.refuse(client)
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r.wg.Go(func() {
		<-ctx.Done()
		_ = client.Close()
		_ = server.Close()
	})
	var directions waitgroup.Group
	directions.Go(func() { r.carry(ctx, cancel, server, client, &r.stats.Up) })
	directions.Go(func() { r.carry(ctx, cancel, client, server, &r.stats.Down) })
	directions.Wait()
}

type chunk struct {
	due  time.Time
	data []byte
}

func (r *TCPRelay) carry(ctx context.Context, cut func(), dst, src *net.TCPConn, stats *Stats) {
	chunks := make(chan chunk, chunksAhead)
	r.wg.Go(func() {
		defer close(chunks)
		buf := make([]byte, chunkSize)
		for {
			n, err := src.Read(buf)
			if err != nil {
				return
			}
			r.count(stats, Stats{Sent: 1, SentBytes: uint64(n)})
			select {
			case chunks <- chunk{time.Now().Add(r.delay), bytes.Clone(buf[:n])}:
			case <-ctx.Done():
				return
			}
		}
	})
	for c := range chunks {
		select {
		case <-time.After(time.Until(c.due)):
		case <-ctx.Done():
			return
		}
		if _, err := dst.Write(c.data); err != nil {
			cut()
			return
		}
		r.count(stats, Stats{Delivered: 1, DeliveredBytes: uint64(len(c.data))})
	}
	_ = dst.CloseWrite()
}

func (r *TCPRelay) count(stats *Stats, more Stats) {
	r.mu.Lock()
	defer r.mu.Unlock()
	stats.add(more)
}
