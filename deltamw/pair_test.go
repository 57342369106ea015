package deltamw

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

const (
	frameTime = time.Second / 60
	// oneWay makes every ack six ticks late, since instant acks hide baseline bugs.
	oneWay = 50 * time.Millisecond

	world  StreamID = 1
	events StreamID = 2
	sounds StreamID = 3
	inputs StreamID = 4
)

var (
	datagramLane = transport.Limits{Unreliable: 1200}
	streamLane   = transport.Limits{Reliable: 1200}
	bothLanes    = transport.Limits{Reliable: 1200, Unreliable: 1200}
)

// version is the wire version that a pair speaks.
type version int

const (
	// version1 answers at once, which suits the tests that carry single packets by hand.
	version1 version = 1
	version2 version = 2
)

func inBothVersions(t *testing.T, test func(*testing.T, version)) {
	for _, v := range []version{version1, version2} {
		t.Run(fmt.Sprint("version ", v), func(t *testing.T) { test(t, v) })
	}
}

// pair is two Endpoints on virtual time. Its tests either run the network, or
// carry single packets by hand with emit and deliver.
type pair struct {
	testing.TB
	version        version
	now            time.Time
	server, client *testEnd
	tick           uint32
	published      map[uint32][]byte
}

type testEnd struct {
	*Endpoint
	config Config
	// The links carry what this end sends, unless lose says otherwise.
	links [2]*netsim.Link
	lose  func(Packet) bool

	events []Event
	errs   []error
	taken  []Message
	// busy keeps the game from taking messages.
	busy bool
	// onTake, if set, gets the messages in place of taken.
	onTake func(Message)
}

// newPair returns a connected pair. The client has the server's Config unless it is given one.
func (v version) newPair(tb testing.TB, configs ...Config) *pair {
	tb.Helper()
	p := v.newUnconnectedPair(tb, configs...)
	p.client.Connect()
	p.run(6 * oneWay)
	if !p.server.Connected() || !p.client.Connected() {
		tb.Fatalf("no handshake: server %v, client %v", p.server.Err(), p.client.Err())
	}
	return p
}

func (v version) newUnconnectedPair(tb testing.TB, configs ...Config) *pair {
	tb.Helper()
	if len(configs) == 0 {
		configs = []Config{{}}
	}
	p := &pair{TB: tb, version: v, now: time.Unix(1e9, 0), published: map[uint32][]byte{}}
	p.server, p.client = &testEnd{config: configs[0]}, &testEnd{config: configs[len(configs)-1]}
	// Once closed, an end holds nothing. One missed update of its account would show here.
	tb.Cleanup(func() {
		for _, end := range p.ends() {
			end.Close()
			testkit.WantEqual(tb, "memory after Close", end.Stats().Memory, 0)
		}
	})
	for i, end := range p.ends() {
		if end.config.MaxVersion == 0 {
			end.config.MaxVersion = int(v)
		}
		if end.config.Rand == nil {
			end.config.Rand = rand.NewChaCha8([32]byte{byte(i)})
		}
		p.restart(end)
	}
	p.reconnect(netsim.Config{Delay: oneWay})
	return p
}

func (p *pair) ends() [2]*testEnd { return [2]*testEnd{p.server, p.client} }

func (p *pair) peerOf(end *testEnd) *testEnd {
	if end == p.server {
		return p.client
	}
	return p.server
}

// restart gives an end a new Endpoint, which knows nothing.
func (p *pair) restart(end *testEnd) {
	p.Helper()
	config := end.config
	if config.OnEvent == nil {
		config.OnEvent = func(ev Event) { end.events = append(end.events, ev) }
	}
	var err error
	end.Endpoint, err = NewEndpoint(config)
	p.check(err)
	end.taken = nil
}

// reconnect lays a new network, and loses what the old one held.
func (p *pair) reconnect(network netsim.Config) {
	p.Helper()
	for _, end := range p.ends() {
		network.Seed += 1 << 32
		for lane, config := range [...]netsim.Config{transport.Reliable: {Delay: network.Delay}, transport.Unreliable: network} {
			var err error
			end.links[lane], err = netsim.NewLink(config)
			p.check(err)
		}
	}
}

func (p *pair) reattach() {
	p.Helper()
	p.reconnect(netsim.Config{Delay: oneWay})
	for _, end := range p.ends() {
		p.check(end.Reattach(end.env.Lanes, p.now))
	}
}

func loseAll(Packet) bool { return true }

// run lets time pass, with both ends driven by their deadlines.
func (p *pair) run(d time.Duration) {
	p.runUntil(d, func() bool { return false })
}

// runUntil is run, but stops as soon as done, and reports whether it did.
func (p *pair) runUntil(d time.Duration, done func() bool) bool {
	for until := p.now.Add(d); ; {
		for _, end := range p.ends() {
			p.serve(end)
		}
		if done() {
			return true
		}
		if !p.now.Before(until) {
			return false
		}
		next := until
		sooner := func(at time.Time, ok bool) {
			if ok && at.Before(next) {
				next = at
			}
		}
		for _, end := range p.ends() {
			sooner(end.Deadline())
			sooner(end.links[0].Deadline())
			sooner(end.links[1].Deadline())
		}
		if next.After(p.now) {
			p.now = next
		}
	}
}

func (p *pair) serve(end *testEnd) {
	for _, link := range p.peerOf(end).links {
		for packet, ok := link.Receive(p.now); ok; packet, ok = link.Receive(p.now) {
			if err := end.Handle(packet, p.now); err != nil {
				end.errs = append(end.errs, err)
			}
		}
	}
	p.take(end)
	for packet := range end.Outgoing(p.now) {
		if end.lose == nil || !end.lose(packet) {
			end.links[packet.Lane].Send(p.now, packet.Bytes)
		}
	}
}

// loseBaselines makes an end forget all that it has stored, as a lack of memory may,
// and returns how many baselines that was.
func (e *testEnd) loseBaselines() (lost int) {
	for e.receiver.ShedAny() {
		lost++
	}
	return lost
}

// take is the game's loop over Incoming. It fails the test on a wrong state.
func (p *pair) take(end *testEnd) {
	if end.busy {
		return
	}
	for m := range end.Incoming() {
		if want, ok := p.published[m.Tick]; ok && m.Delivery != Every && !bytes.Equal(m.Bytes, want) {
			p.Fatalf("tick %d arrived as %.60q, published as %.60q", m.Tick, m.Bytes, want)
		}
		if end.onTake != nil {
			end.onTake(m)
			continue
		}
		m.Bytes = slices.Clone(m.Bytes)
		end.taken = append(end.taken, m)
	}
}

func (p *pair) settle() { p.run(time.Second) }

// offer publishes the next tick, and lets no time pass.
func (p *pair) offer(state []byte) {
	p.Helper()
	p.tick++
	p.published[p.tick] = slices.Clone(state)
	p.check(p.server.Publish(world, p.tick, state))
}

// publish publishes the next tick, and runs the network for one frame.
func (p *pair) publish(state []byte) {
	p.Helper()
	p.offer(state)
	p.run(frameTime)
}

// play publishes a changing scene for a while.
func (p *pair) play(d time.Duration) {
	p.Helper()
	for range d / frameTime {
		p.publish(scene(int(p.tick) + 1))
	}
}

// emit returns the one packet that an end has to send, which the network does not get.
func (p *pair) emit(end *testEnd) []byte {
	p.Helper()
	packets := p.emitAll(end)
	if len(packets) != 1 {
		p.Fatalf("%d packets to send, want one", len(packets))
	}
	return packets[0]
}

func (p *pair) emitAll(end *testEnd) (packets [][]byte) {
	for packet := range end.Outgoing(p.now) {
		packets = append(packets, slices.Clone(packet.Bytes))
	}
	return packets
}

// next publishes the next tick, and returns its packet.
func (p *pair) next(state []byte) []byte {
	p.Helper()
	p.offer(state)
	return p.emit(p.server)
}

func (p *pair) deliver(to *testEnd, packets ...[]byte) {
	p.Helper()
	for _, packet := range packets {
		p.check(to.Handle(packet, p.now))
		p.take(to)
	}
}

// confirm publishes a state and waits for its ack, and then for a quiet moment between keep-alives.
func (p *pair) confirm(state []byte) {
	p.Helper()
	p.offer(state)
	if !p.runUntil(10*time.Second, func() bool { return p.client.newestTick() == p.tick && p.server.Stats().PendingRecords == 0 }) {
		p.Fatalf("tick %d was not confirmed", p.tick)
	}
}

func (e *testEnd) newestTick() uint32 {
	for _, m := range slices.Backward(e.taken) {
		if m.Stream == world {
			return m.Tick
		}
	}
	return 0
}

func (e *testEnd) ticks() (ticks []uint32) {
	for _, m := range e.taken {
		ticks = append(ticks, m.Tick)
	}
	return ticks
}

func (p *pair) check(err error) {
	p.Helper()
	testkit.NoError(p, err)
}

// wantCurrent wants the client to show the last tick. take has compared its bytes.
func (p *pair) wantCurrent() {
	p.Helper()
	testkit.WantEqual(p, "the client's tick", p.client.newestTick(), p.tick)
}

// scene is a state that every codec can code as a small delta from any other scene.
func scene(n int) []byte { return withScenery(fmt.Sprintf("frame=%06d", n)) }

var scenery = testkit.Noise(1, 200)

func withScenery(text string) []byte { return append([]byte(text), scenery...) }

// messages returns the messages of one kind in a packet.
func (p *pair) messages(packet []byte, kind wire.Kind) (frames []wire.Frame) {
	for len(packet) > 0 {
		frame, rest, err := wire.Split(packet, int(p.version))
		if err != nil {
			break
		}
		packet = rest
		if frame.Kind == kind {
			frames = append(frames, frame)
		}
	}
	return frames
}

func (p *pair) has(packet Packet, kind wire.Kind) bool {
	return len(p.messages(packet.Bytes, kind)) > 0
}

// snapshotIn returns the one snapshot of a packet. A delta's Target is made the low 16 bits of its number.
func (p *pair) snapshotIn(packet []byte) wire.Snapshot {
	p.Helper()
	frames := p.messages(packet, wire.KindSnapshot)
	if len(frames) != 1 {
		p.Fatalf("%d snapshots in a packet, want one", len(frames))
	}
	s, err := frames[0].Snapshot()
	p.check(err)
	if !s.Full {
		s.Target = uint64(uint16(s.Base + s.Target))
	}
	return s
}

// wantDelta wants one packet to be a delta from the snapshot of another.
func (p *pair) wantDelta(packet, basePacket []byte) {
	p.Helper()
	s, base := p.snapshotIn(packet), p.snapshotIn(basePacket)
	if s.Full || uint16(s.Base) != uint16(base.Target) {
		p.Errorf("got full=%v with base %d, want a delta from %d", s.Full, uint16(s.Base), uint16(base.Target))
	}
}

// exchange publishes a state and carries it and its ack by hand. It returns the state's packet.
func (p *pair) exchange(state []byte) []byte {
	p.Helper()
	packet := p.next(state)
	p.deliver(p.client, packet)
	p.deliver(p.server, p.emit(p.client))
	return packet
}
