package tunnel

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

const step = 5 * time.Millisecond

// pair is the server's direction of a tunnel, over two endpoints on virtual time.
type pair struct {
	t              testing.TB
	now            time.Time
	server, client *deltamw.Endpoint
	// down and up have a link for each lane.
	down, up [2]*netsim.Link
	packer   *Packer
	unpacker *Unpacker
	got      []Message
}

// newPair gives the unreliable lane all faults of network, and the reliable one the delay that repairs would cause.
func newPair(t testing.TB, game Game, rules []Rule, network netsim.Config) *pair {
	terms := TermsFor(game, rules)
	p := &pair{t: t, now: time.Unix(0, 0), packer: NewPacker(terms, rules), unpacker: NewUnpacker(terms)}
	endpoint := func(config deltamw.Config, id byte) *deltamw.Endpoint {
		config.Lanes = transport.Limits{Reliable: 148716, Unreliable: 1194}
		config.Rand = rand.NewChaCha8([32]byte{id, byte(network.Seed)})
		return testkit.Must(deltamw.NewEndpoint(config))
	}
	p.server = endpoint(ServerConfig(rules), 1)
	p.client = endpoint(ClientConfig(), 2)
	for _, links := range []*[2]*netsim.Link{&p.down, &p.up} {
		network.Seed += 100
		links[transport.Unreliable] = testkit.Must(netsim.NewLink(network))
		links[transport.Reliable] = testkit.Must(netsim.NewLink(netsim.Config{Seed: network.Seed, Delay: network.Delay, Jitter: 8 * network.Jitter}))
	}
	p.client.Connect()
	p.run(5 * time.Second)
	return p
}

func (p *pair) send(m Message) {
	p.t.Helper()
	if err := Submit(p.server, p.packer.Pack(m)); err != nil {
		p.t.Fatal(err)
	}
}

func (p *pair) run(d time.Duration) {
	for end := p.now.Add(d); p.now.Before(end); p.now = p.now.Add(step) {
		p.carry(p.server, p.down, p.client)
		for in := range p.client.Incoming() {
			for _, m := range testkit.Must(p.unpacker.Unpack(in)) {
				m.Data = bytes.Clone(m.Data)
				p.got = append(p.got, m)
			}
		}
		p.carry(p.client, p.up, p.server)
	}
}

func (p *pair) carry(from *deltamw.Endpoint, links [2]*netsim.Link, to *deltamw.Endpoint) {
	for packet := range from.Outgoing(p.now) {
		links[packet.Lane].Send(p.now, packet.Bytes)
	}
	for _, link := range links {
		for b, ok := link.Receive(p.now); ok; b, ok = link.Receive(p.now) {
			if err := to.Handle(b, p.now); err != nil {
				p.t.Fatal(err)
			}
		}
	}
}
