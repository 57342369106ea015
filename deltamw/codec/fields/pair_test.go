package fields_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/schema"
)

const (
	worldStream = 1
	tickTime    = 16 * time.Millisecond
	ackDelay    = 3
)

// pair is a server and a client, with real Endpoints on a scripted link. What
// the server sends arrives in the same tick, and the answers ackDelay ticks later.
type pair struct {
	t              *testing.T
	codecs         [2]codec.Codec
	server, client *deltamw.Endpoint
	seeds          *rand.ChaCha8
	now            time.Time
	tick           uint32
	acks           [ackDelay][][]byte
	// lose drops what the server sends, and sent has all of that.
	lose bool
	sent [][]byte

	tracker *schema.Tracker
	state   []byte
	// events has the client's changes since they were last checked.
	events []string
}

// dial returns a pair that has had time for its handshake.
func dial(t *testing.T, newCodec constructor, server, client *schema.Schema) *pair {
	return dialCodecs(t, newCodec(server), newCodec(client), client)
}

func dialCodecs(t *testing.T, server, client codec.Codec, clientSchema *schema.Schema) *pair {
	p := &pair{
		t: t, codecs: [2]codec.Codec{server, client},
		seeds: rand.NewChaCha8([32]byte{}), now: time.Unix(1e9, 0), tracker: schema.NewTracker(clientSchema),
	}
	p.reconnect()
	return p
}

func newPair(t *testing.T, newCodec constructor, s *schema.Schema) *pair {
	p := dial(t, newCodec, s, s)
	if !p.server.Connected() || !p.client.Connected() {
		t.Fatalf("no handshake: %v, %v", p.server.Err(), p.client.Err())
	}
	return p
}

// reconnect replaces both ends. Only the game's tracker lives on.
func (p *pair) reconnect() {
	for i, end := range []**deltamw.Endpoint{&p.server, &p.client} {
		var err error
		if *end, err = deltamw.NewEndpoint(deltamw.Config{Codecs: p.codecs[i : i+1], Rand: p.seeds}); err != nil {
			p.t.Fatal(err)
		}
	}
	p.acks = [ackDelay][][]byte{}
	p.client.Connect()
	for range 3 * ackDelay {
		p.step()
	}
}

func (p *pair) step() {
	p.t.Helper()
	p.now, p.tick = p.now.Add(tickTime), p.tick+1
	due := &p.acks[p.tick%ackDelay]
	for _, packet := range *due {
		p.deliver(p.server, packet)
	}
	*due = nil
	for packet := range p.server.Outgoing(p.now) {
		if p.sent = append(p.sent, bytes.Clone(packet.Bytes)); !p.lose {
			p.deliver(p.client, packet.Bytes)
		}
	}
	for msg := range p.client.Incoming() {
		changes, err := p.tracker.Update(msg.Bytes)
		if err != nil {
			p.t.Fatal(err)
		}
		p.state = bytes.Clone(msg.Bytes)
		for _, c := range changes {
			p.events = append(p.events, fmt.Sprintf("%s %d/%d", c.Event, c.Type, c.ID))
		}
	}
	for packet := range p.client.Outgoing(p.now) {
		*due = append(*due, bytes.Clone(packet.Bytes))
	}
}

// deliver leaves an error that ends the connection for the test to find.
func (p *pair) deliver(to *deltamw.Endpoint, packet []byte) {
	p.t.Helper()
	if err := to.Handle(packet, p.now); err != nil && to.Err() == nil {
		p.t.Fatalf("tick %d: %v", p.tick, err)
	}
}

// publish runs one tick. Unless that is lost, the client must then hold want.
func (p *pair) publish(state, want []byte) {
	p.t.Helper()
	if err := p.server.Publish(worldStream, p.tick, state); err != nil {
		p.t.Fatal(err)
	}
	if p.step(); !p.lose && !bytes.Equal(p.state, want) {
		p.t.Fatalf("tick %d: the client holds %x, want %x", p.tick, p.state, want)
	}
}

// settle publishes state until it is the baseline.
func (p *pair) settle(state []byte) {
	p.t.Helper()
	for range ackDelay + 2 {
		p.publish(state, state)
	}
}

// wantEvents checks the changes since the last call. An entity is type/id.
func (p *pair) wantEvents(want ...string) {
	p.t.Helper()
	if !slices.Equal(p.events, want) {
		p.t.Errorf("the client saw %q, want %q", p.events, want)
	}
	p.events = nil
}

// wantDeltas checks that the codec, and no fallback, carried all but the opening snapshot.
func (p *pair) wantDeltas() {
	p.t.Helper()
	stats := p.server.Stats()
	if stats.Deltas == 0 || stats.Fulls.Total() != stats.Fulls.Of(deltamw.ReasonJoin) || p.client.Stats().Errors > 0 {
		p.t.Errorf("%d deltas, %d full snapshots and %d errors", stats.Deltas, stats.Fulls.Total(), p.client.Stats().Errors)
	}
}
