package udpsock

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tickdelta/tickdelta/internal/waitgroup"
)

const (
	// trialTime is how long datagrams may go to several addresses. A server that
	// never answers would otherwise get each of them twice for good.
	trialTime = 10 * time.Second
	// A trial keeps the first datagrams, up to these bytes, for addresses whose turn comes later.
	keptBytes   = 64 << 10
	maxDatagram = 64 << 10
)

// Client is a socket to a name, for a protocol that has no handshake to [Race].
//
// Until an address has answered, datagrams go to the first one, and to each
// further one once its turn has come: shortly after the one before, or at once
// if that refuses. The first to answer, or the last that is left, is chosen.
// Only one goroutine may read, and any may call the other methods.
type Client struct {
	chosen  atomic.Pointer[Socket]
	decided chan struct{}
	readers waitgroup.Group

	mu         sync.Mutex
	candidates []*Socket // those that have not refused
	begun      int       // how many of them have had their turn
	gap        time.Duration
	timer      *time.Timer // nil before the first datagram
	kept       [][]byte
	keptSize   int
	answer     []byte // what the trial has read from the chosen socket
}

// Dial opens a client for "host:port". It sends nothing. ctx bounds the name lookup.
func Dial(ctx context.Context, address string) (*Client, error) {
	addresses, err := resolve(ctx, address)
	if err != nil {
		return nil, err
	}
	return dial(ctx, addresses)
}

func dial(ctx context.Context, addresses []string) (*Client, error) {
	c := &Client{decided: make(chan struct{}), begun: 1, gap: turnGap(len(addresses))}
	var firstErr error
	for _, address := range addresses {
		socket, err := Connect(ctx, address)
		firstErr = cmp.Or(firstErr, err)
		if err == nil {
			c.candidates = append(c.candidates, socket)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch len(c.candidates) {
	case 0:
		return nil, firstErr
	case 1:
		c.choose(c.candidates[0])
	default:
		for _, socket := range c.candidates {
			c.readers.Go(func() { c.await(socket) })
		}
	}
	return c, nil
}

// await reads a candidate's first answer, or its refusal.
func (c *Client) await(socket *Socket) {
	buf := make([]byte, maxDatagram)
	n, err := socket.conn.Read(buf)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		c.drop(socket)
		return
	}
	if c.chosen.Load() == nil && slices.Contains(c.candidates, socket) {
		c.choose(socket)
	}
	if c.chosen.Load() == socket {
		c.answer = buf[:n]
	}
}

// choose ends the trial.
func (c *Client) choose(winner *Socket) {
	for _, socket := range c.candidates {
		if socket != winner {
			socket.Close()
		}
	}
	if c.timer != nil {
		c.timer.Stop()
	}
	c.candidates = nil
	c.kept = nil
	c.chosen.Store(winner)
	// This wakes the winner's await, if that is still reading.
	_ = winner.conn.SetReadDeadline(longAgo)
	close(c.decided)
}

// drop gives up a candidate that has refused, and lets the next have its turn.
func (c *Client) drop(socket *Socket) {
	i := slices.Index(c.candidates, socket)
	if i < 0 {
		return
	}
	socket.Close()
	c.candidates = slices.Delete(c.candidates, i, i+1)
	if i < c.begun {
		c.begun--
	}
	if len(c.candidates) > 1 {
		c.beginNext()
		return
	}
	// The last one is chosen before it is sent to, so that its refusal is left for Read.
	last, unsent := c.candidates[0], c.kept
	c.choose(last)
	if c.begun == 0 {
		sendAll(last, unsent)
	}
}

// beginNext gives one more candidate its turn, if any still waits for it.
func (c *Client) beginNext() {
	if c.begun == len(c.candidates) {
		return
	}
	next := c.candidates[c.begun]
	c.begun++
	if !sendAll(next, c.kept) {
		c.drop(next)
	}
}

func sendAll(socket *Socket, datagrams [][]byte) bool {
	for _, datagram := range datagrams {
		if Refused(socket.Send(socket.peer, datagram)) {
			return false
		}
	}
	return true
}

// turn runs when the addresses so far have been silent.
func (c *Client) turn() {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.chosen.Load() != nil:
	case c.begun == len(c.candidates) && c.gap == trialTime:
		c.choose(c.candidates[0])
	case c.begun == len(c.candidates):
		c.gap = trialTime
		c.timer.Reset(c.gap)
	default:
		c.timer.Reset(c.gap)
		c.beginNext()
	}
}

// Send sends a datagram as [Socket.Send] does. See [Refused] for one of its errors.
func (c *Client) Send(datagram []byte) error {
	if c.chosen.Load() == nil && c.try(datagram) {
		return nil
	}
	socket := c.chosen.Load()
	return socket.Send(socket.peer, datagram)
}

// try sends a datagram to the candidates, and reports whether the trial was still on.
func (c *Client) try(datagram []byte) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.chosen.Load() != nil {
		return false
	}
	if c.timer == nil {
		c.timer = time.AfterFunc(c.gap, c.turn)
	}
	if c.keptSize < keptBytes {
		c.kept = append(c.kept, bytes.Clone(datagram))
		c.keptSize += max(len(datagram), 64)
	}
	for _, socket := range slices.Clone(c.candidates[:c.begun]) {
		if Refused(socket.Send(socket.peer, datagram)) {
			c.drop(socket)
		}
	}
	return true
}

// settle waits for the end of the trial, and returns the chosen socket. The
// first time, it also returns the datagram that the trial has read, if any.
func (c *Client) settle() (*Socket, []byte) {
	<-c.decided
	c.readers.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	socket, answer := c.chosen.Load(), c.answer
	c.answer = nil
	_ = socket.conn.SetReadDeadline(time.Time{}) // fails only on a closed socket
	return socket, answer
}

// Read waits for a datagram. See [Refused] for one of its errors. After Close,
// the error wraps [net.ErrClosed].
func (c *Client) Read(buf []byte) (int, error) {
	socket, answer := c.settle()
	if answer != nil {
		return copy(buf, answer), nil
	}
	return socket.conn.Read(buf)
}

// Serve is [Socket.Serve], as an alternative to Read.
func (c *Client) Serve(limit int, handle func(from Route, datagram []byte)) {
	socket, answer := c.settle()
	if answer != nil {
		handle(socket.peer, answer[:min(len(answer), limit+1)])
	}
	socket.Serve(limit, handle)
}

// current returns the chosen socket, or the one that is preferred so far.
func (c *Client) current() *Socket {
	c.mu.Lock()
	defer c.mu.Unlock()
	if socket := c.chosen.Load(); socket != nil {
		return socket
	}
	return c.candidates[0]
}

// LocalAddr returns this end's address. It may change until the server has answered.
func (c *Client) LocalAddr() net.Addr { return c.current().LocalAddr() }

// RemoteAddr returns the server's address. It may change until that has answered.
func (c *Client) RemoteAddr() net.Addr { return c.current().peer.RemoteAddr() }

// Close ends Read and Serve. It may be called twice.
func (c *Client) Close() {
	c.mu.Lock()
	if c.chosen.Load() == nil {
		c.choose(c.candidates[0])
	}
	c.mu.Unlock()
	c.chosen.Load().Close()
	c.readers.Wait()
}

// Refused reports whether an error means that nothing listens at the server's
// address. Either of a read and a send may be the one to get it. On Windows
// neither does, because package net turns those reports off.
func Refused(err error) bool { return errors.Is(err, syscall.ECONNREFUSED) }
