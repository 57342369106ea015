// Package crowdtest runs a server's Room and its clients on virtual time, for tests.
package crowdtest

import (
	"cmp"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

// Stream is the stream whose states a Client keeps.
const Stream deltamw.StreamID = 1

// Crowd is a Room of Endpoints, each with a client at the far end of a link.
type Crowd struct {
	Room    deltamw.Room
	Clients []*Client
	// Tick counts the calls of Step, each of which takes Period, or 1/30 s.
	Tick   uint32
	Period time.Duration
	// OnState, if set, sees each state that a client installs.
	OnState func(*Client)

	tb  testing.TB
	now time.Time
}

// Client is both ends of one connection.
type Client struct {
	// Member is the server's end, and End the client's.
	Member, End *deltamw.Endpoint
	Down, Up    *netsim.Link
	// State and Tick are the newest that End has installed.
	State []byte
	Tick  uint32
}

// New returns a crowd with no clients.
func New(tb testing.TB) *Crowd { return &Crowd{tb: tb, now: time.Unix(0, 0)} }

// Add makes a client call the server, whose end joins the Room at once.
func (c *Crowd) Add(server, client deltamw.Config, network netsim.Config) *Client {
	c.tb.Helper()
	number := uint64(len(c.Clients))
	added := &Client{Member: c.endpoint(server, 2*number), End: c.endpoint(client, 2*number+1)}
	added.Down = c.link(network, 2*number)
	added.Up = c.link(network, 2*number+1)
	added.End.Connect()
	c.Clients = append(c.Clients, added)
	c.Check(c.Room.Join(added.Member))
	return added
}

func (c *Crowd) endpoint(config deltamw.Config, seed uint64) *deltamw.Endpoint {
	config.Rand = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)})
	end, err := deltamw.NewEndpoint(config)
	c.Check(err)
	return end
}

func (c *Crowd) link(network netsim.Config, seed uint64) *netsim.Link {
	network.Seed = network.Seed<<16 + seed
	link, err := netsim.NewLink(network)
	c.Check(err)
	return link
}

// Step sends what was published, and lets a tick pass. With a one-way delay of
// n ticks, the baseline is 2n+1 ticks old.
func (c *Crowd) Step() {
	c.tb.Helper()
	sentAt := c.now
	c.now = c.now.Add(cmp.Or(c.Period, time.Second/30))
	c.Tick++
	for _, client := range c.Clients {
		send(client.Member, client.Down, sentAt)
		c.receive(client.End, client.Down, sentAt)
		for message := range client.End.Incoming() {
			if message.Stream == Stream {
				client.State = append(client.State[:0], message.Bytes...)
				client.Tick = message.Tick
				if c.OnState != nil {
					c.OnState(client)
				}
			}
		}
		send(client.End, client.Up, sentAt)
		c.receive(client.Member, client.Up, sentAt)
	}
}

// Settle steps for three seconds, in which handshakes end and the last state arrives.
func (c *Crowd) Settle() {
	c.tb.Helper()
	for until := c.now.Add(3 * time.Second); c.now.Before(until); {
		c.Step()
	}
}

func send(end *deltamw.Endpoint, link *netsim.Link, now time.Time) {
	for packet := range end.Outgoing(now) {
		link.Send(now, packet.Bytes)
	}
}

func (c *Crowd) receive(end *deltamw.Endpoint, link *netsim.Link, now time.Time) {
	c.tb.Helper()
	for packet, ok := link.Receive(now); ok; packet, ok = link.Receive(now) {
		if err := end.Handle(packet, now); err != nil && end.Err() == nil {
			c.tb.Fatalf("tick %d: %v", c.Tick, err)
		}
	}
}

// Stats returns the total of the server's ends.
func (c *Crowd) Stats() (total deltamw.Stats) {
	for _, client := range c.Clients {
		stats := client.Member.Stats()
		total.Add(&stats)
	}
	return total
}

// Check ends the test if err is not nil.
func (c *Crowd) Check(err error) {
	if err != nil {
		c.tb.Helper()
		c.tb.Fatalf("tick %d: %v", c.Tick, err)
	}
}

// Lag returns a network on which the baseline is 2n+1 ticks of 1/30 s old.
func Lag(n int) netsim.Config { return netsim.Config{Delay: time.Duration(n) * (time.Second / 30)} }
