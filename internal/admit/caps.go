// Package admit decides which peers a listener takes: the caps on their number,
// the queue for Accept, and the table that finds a datagram's peer.
package admit

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"sync"
	"time"
)

const (
	defaultTotal = 4096
	// defaultPerHost leaves room for a campus or a carrier behind one NAT.
	defaultPerHost = 256
	// DefaultIdleTimeout is how long a peer may be silent.
	DefaultIdleTimeout = 10 * time.Second
)

// CheckConfig returns an error if one of the settings that all adapters have is negative.
func CheckConfig(maxPeers, maxPeersPerHost int, idleTimeout time.Duration) error {
	if maxPeers < 0 || maxPeersPerHost < 0 || idleTimeout < 0 {
		return fmt.Errorf("the Config has a negative value: MaxPeers %d, MaxPeersPerHost %d, IdleTimeout %v", maxPeers, maxPeersPerHost, idleTimeout)
	}
	return nil
}

// Caps counts peers, in all and by [Host]. Its methods may be called from any goroutine.
type Caps struct {
	total, perHost int

	mu      sync.Mutex
	peers   int
	hosts   map[netip.Addr]int
	refused uint64
}

// NewCaps returns room for total peers, perHost of them from one host. Zero
// picks the default.
func NewCaps(total, perHost int) *Caps {
	return &Caps{total: cmp.Or(total, defaultTotal), perHost: cmp.Or(perHost, defaultPerHost), hosts: make(map[netip.Addr]int)}
}

// Total returns the most peers that there may be.
func (c *Caps) Total() int { return c.total }

// HasRoom reports whether Reserve would succeed.
func (c *Caps) HasRoom(ip netip.Addr) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.hasRoom(ip)
}

// hasRoom holds a peer without an address, as on a Unix socket, to the total only.
func (c *Caps) hasRoom(ip netip.Addr) bool {
	return c.peers < c.total && (!ip.IsValid() || c.hosts[Host(ip)] < c.perHost)
}

// Reserve takes a place for a peer at ip, or counts a refusal.
func (c *Caps) Reserve(ip netip.Addr) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.hasRoom(ip) {
		c.refused++
		return false
	}
	c.peers++
	c.hosts[Host(ip)]++
	return true
}

// ReserveUntil is Reserve for a place that is given back when ctx ends.
func (c *Caps) ReserveUntil(ctx context.Context, ip netip.Addr) bool {
	reserved := c.Reserve(ip)
	if reserved {
		context.AfterFunc(ctx, func() { c.Release(ip) })
	}
	return reserved
}

// Release gives back a place.
func (c *Caps) Release(ip netip.Addr) {
	c.mu.Lock()
	defer c.mu.Unlock()
	host := Host(ip)
	c.peers--
	c.hosts[host]--
	if c.hosts[host] == 0 {
		delete(c.hosts, host)
	}
}

// CountRefusal counts a peer that was turned away for another reason than the caps.
func (c *Caps) CountRefusal() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refused++
}

// Counts returns the places taken and the refusals so far.
func (c *Caps) Counts() (peers int, refused uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.peers, c.refused
}
