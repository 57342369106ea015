package bridge

import (
	"hash/maphash"
	"net/netip"
	"sync"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/link"
)

// QueryDatagrams is the most that a server browser's query and its answer have together.
const QueryDatagrams = 8

// DefaultQueryTimeout is the default of the setting query-timeout.
const DefaultQueryTimeout = 2 * time.Second

// A session with no answer yet waits so many times longer, since its server may be loading a map.
const unansweredFactor = 10

// The dynamic ports, which no service has.
const (
	firstDynamicPort = 49152
	dynamicPorts     = 1 << 14
)

// flowPort returns the port that a UDP game hears a flow from. The seed keeps a
// client from aiming at another player's.
func flowPort(seed maphash.Seed, player netip.Addr, flow string) uint16 {
	if flow == "" {
		return 0
	}
	return uint16(firstDynamicPort + maphash.String(seed, player.String()+" "+flow)%dynamicPorts)
}

// queriers remembers, at a client, the sockets whose sessions ended as queries.
// One that speaks again is a player after all, and keeps its port at the game.
type queriers struct {
	// flows has the name of a flow for each socket.
	flows sync.Map
}

// flow returns the name of a socket's flow, and whether it has been here before.
func (q *queriers) flow(socket string) (name string, returning bool) {
	if found, ok := q.flows.LoadAndDelete(socket); ok {
		return found.(string), true
	}
	return link.NewName(), false
}

// remember keeps a flow for so long. Each has held a place for a second or more, so max-players bounds their number.
func (q *queriers) remember(socket, flow string, period time.Duration) {
	q.flows.Store(socket, flow)
	time.AfterFunc(period, func() { q.flows.CompareAndDelete(socket, flow) })
}
