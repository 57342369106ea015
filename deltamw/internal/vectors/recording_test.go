package vectors

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

const (
	clientID = 0xc11e_0000_0000_0001
	// A server's numbers start after the low 16 bits of its id, so these wrap within 32 snapshots.
	serverID = 0x8e5e_0000_0000_ffe0
	tickMs   = 33
)

// recording is a vector being written: a client, and what it was told and did.
type recording struct {
	*player
	lines []string
	now   int

	server *deltamw.Endpoint
	// down and up have a link for each lane.
	down, up [2]*netsim.Link
	// tamper may change or, with nil, drop an unreliable packet on its way to the client.
	tamper func([]byte) []byte

	states map[key][]byte
	// inOrder has the Every messages that have yet to arrive.
	inOrder [][]byte
	// sent counts all of them, and late the datagrams that came late.
	sent, late int
}

type key struct {
	stream deltamw.StreamID
	tick   uint32
}

func newRecording(t *testing.T, dir string) *recording {
	return &recording{player: newPlayer(t, dir), states: map[key][]byte{}}
}

func (r *recording) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *recording) require(holds bool, what string) {
	r.Helper()
	if !holds {
		r.Fatalf("the vector should have %s", what)
	}
}

// save writes a file, unless it exists: released vectors rest on it then.
func (r *recording) save(name string, content []byte) string {
	path := filepath.Join(r.dir, name)
	if existing, err := os.ReadFile(path); err == nil {
		r.require(slices.Equal(splitLines(string(existing)), splitLines(string(content))), "a file of its own in place of "+name)
		return name
	}
	r.check(os.MkdirAll(r.dir, 0o755))
	r.check(os.WriteFile(path, content, 0o644))
	return name
}

func (r *recording) saveSchema(name string, s *schema.Schema) string {
	return r.save(name+".toml", s.Marshal())
}

func (r *recording) comment(text string) { r.lines = append(r.lines, "# "+text) }

// judge adds lines for the judge.
func (r *recording) judge(checks ...string) {
	for _, check := range checks {
		r.lines = append(r.lines, "? "+check)
	}
}

func (r *recording) command(format string, args ...any) []string {
	command := fmt.Sprintf(format, args...)
	results := r.do(command)
	r.lines = append(r.lines, command)
	for _, result := range results {
		r.lines = append(r.lines, "\t"+result)
	}
	return results
}

// network sets the faults of the unreliable lane. Both lanes take 40 ms each way.
func (r *recording) network(faults netsim.Config) {
	faults.Delay = 40e6
	for i, links := range []*[2]*netsim.Link{&r.down, &r.up} {
		faults.Seed += uint64(i)
		links[transport.Reliable] = testkit.Must(netsim.NewLink(netsim.Config{Delay: faults.Delay}))
		links[transport.Unreliable] = testkit.Must(netsim.NewLink(faults))
	}
}

func (r *recording) startServer(id uint64, config deltamw.Config) {
	config.MaxVersion = r.version
	config.Rand = instanceIDs(id, id+1<<16, id+2<<16)
	r.server = testkit.Must(deltamw.NewEndpoint(config))
}

// call makes the client connect to the server, and checks from then on that it gets what was sent.
func (r *recording) call() {
	r.onPacket = func(packet deltamw.Packet) { r.up[packet.Lane].Send(clock(r.now), packet.Bytes) }
	r.onMessage = func(m deltamw.Message) {
		want, sent := r.states[key{m.Stream, m.Tick}]
		if m.Delivery == deltamw.Every {
			want, r.inOrder, sent = r.inOrder[0], r.inOrder[1:], true
		}
		if m.Late {
			r.late++
		}
		r.require(sent && bytes.Equal(m.Bytes, want), fmt.Sprintf("the state that was sent as tick %d of stream %d", m.Tick, m.Stream))
	}
	r.connect()
}

func (r *recording) connect() {
	r.command("ids %x %x %x", uint64(clientID), uint64(clientID+1), uint64(clientID+2))
	r.command("connect 0")
}

func (r *recording) publish(stream deltamw.StreamID, tick uint32, state []byte) {
	r.states[key{stream, tick}] = state
	r.check(r.server.Publish(stream, tick, state))
}

func (r *recording) post(stream deltamw.StreamID, tick uint32, state []byte) {
	r.states[key{stream, tick}] = state
	r.check(r.server.Post(stream, tick, state))
}

func (r *recording) send(stream deltamw.StreamID, message []byte) {
	r.sendAt(stream, 0, message)
}

func (r *recording) sendAt(stream deltamw.StreamID, tick uint32, message []byte) {
	r.inOrder = append(r.inOrder, message)
	r.sent++
	r.check(r.server.SendAt(stream, tick, message))
}

// run lets time pass.
func (r *recording) run(ms int) {
	for range ms {
		r.now++
		now := clock(r.now)
		for _, link := range r.up {
			for packet, ok := link.Receive(now); ok; packet, ok = link.Receive(now) {
				// What the server makes of the client's packets is no part of a vector.
				_ = r.server.Handle(packet, now)
			}
		}
		for packet := range r.server.Outgoing(now) {
			r.down[packet.Lane].Send(now, packet.Bytes)
		}
		for lane, link := range r.down {
			for packet, ok := link.Receive(now); ok; packet, ok = link.Receive(now) {
				if r.tamper != nil && transport.Lane(lane) == transport.Unreliable {
					packet = r.tamper(packet)
				}
				if packet != nil {
					r.command("packet %d %x", r.now, packet)
				}
			}
		}
		if due, ok := r.end.Deadline(); ok && !due.After(now) {
			r.command("wait %d", r.now)
		}
	}
}

func (r *recording) runUntilConnected() {
	for !r.end.Connected() || !r.server.Connected() {
		r.require(r.now < 20_000, "a handshake")
		r.run(1)
	}
}
