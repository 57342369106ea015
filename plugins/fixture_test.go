package plugins

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

const world deltamw.StreamID = 4

const (
	unitSize = 10
	// patience is how long a test waits for what should take milliseconds.
	patience = 60 * time.Second
)

// units is an encoder for records of a u16 id and two i32, in order of id.
type units struct {
	version string
	// before, if set, runs at the start of each join, and says whether to get it wrong.
	before func() (wrong bool)
}

var unitSchema, _ = schema.New(schema.Type{Name: "unit", Fields: []schema.Field{{Name: "at", Kind: schema.Uint, Len: 2}}})

func (u units) Describe() Description {
	return Description{Name: "units", Version: u.version, Schema: unitSchema}
}

func (units) Split(to *schema.Builder, snapshot []byte) error {
	if len(snapshot)%unitSize != 0 {
		return errors.New("a unit is cut short")
	}
	for ; len(snapshot) > 0; snapshot = snapshot[unitSize:] {
		at := to.Add(0, uint64(binary.LittleEndian.Uint16(snapshot)), 0).Field(0)
		at.At(0).SetUint(uint64(binary.LittleEndian.Uint32(snapshot[2:])))
		at.At(1).SetUint(uint64(binary.LittleEndian.Uint32(snapshot[6:])))
	}
	return nil
}

func (u units) Join(dst []byte, fields schema.Snapshot) ([]byte, error) {
	if u.before != nil && u.before() {
		dst = append(dst, 1)
	}
	for e := range fields.All() {
		dst = binary.LittleEndian.AppendUint16(dst, uint16(e.ID))
		for v := range e.Field(0).All() {
			dst = binary.LittleEndian.AppendUint32(dst, uint32(v.Uint()))
		}
	}
	return dst, nil
}

// stateAt returns 60 units, of which 6 move. The encoder declines every tick from 1<<20 on.
func stateAt(tick uint32) (state []byte) {
	random := rand.New(rand.NewPCG(1, 1))
	for id := range uint32(60) {
		state = binary.LittleEndian.AppendUint16(state, uint16(id))
		for range 2 {
			at := random.Uint32()
			if id%10 == 0 {
				at += (id + 1) * (tick % declined)
			}
			state = binary.LittleEndian.AppendUint32(state, at)
		}
	}
	if tick >= declined {
		state = append(state, 0)
	}
	return state
}

const declined = 1 << 20

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func embed(tb testing.TB, encoder Encoder, options Options) *Host {
	host := must(Embed(encoder, options))
	tb.Cleanup(func() { host.Close() })
	return host
}

// logBook is a log that a test can search.
type logBook struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBook) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}

func (b *logBook) logger() *slog.Logger { return slog.New(slog.NewTextHandler(b, nil)) }

func (b *logBook) count(words string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Count(b.text.String(), words)
}

var lanes = transport.Limits{Reliable: 1200, Unreliable: 1200}

// match is a sender and a receiver, whose every snapshot is checked.
type match struct {
	tb               testing.TB
	sender, receiver *Conn
	tick             uint32

	mu       sync.Mutex
	newest   uint32
	lastAt   time.Time
	longest  time.Duration
	received int
}

func newMatch(tb testing.TB, sender, receiver *Host, network netsim.Config) *match {
	near, far, err := netsim.NewPipe(lanes, network)
	if err != nil {
		tb.Fatal(err)
	}
	config := deltamw.Config{Limits: deltamw.Limits{Silence: patience}}
	m := &match{tb: tb, sender: must(sender.Wrap(near, config, world)), receiver: must(receiver.Wrap(far, config, world))}
	var reading sync.WaitGroup
	reading.Go(m.read)
	tb.Cleanup(func() {
		m.sender.Close()
		m.receiver.Close()
		reading.Wait()
	})
	return m
}

func (m *match) read() {
	for {
		msg, err := m.receiver.Receive(context.Background())
		if err != nil {
			return
		}
		m.mu.Lock()
		if msg.Stream != world || !bytes.Equal(msg.Bytes, stateAt(msg.Tick)) {
			m.tb.Errorf("wrong state for tick %d on stream %d", msg.Tick, msg.Stream)
		}
		if msg.Tick%declined <= m.newest {
			m.tb.Errorf("tick %d came after tick %d", msg.Tick%declined, m.newest)
		}
		if m.received++; m.received > 1 {
			m.longest = max(m.longest, time.Since(m.lastAt))
		}
		m.newest, m.lastAt = msg.Tick%declined, time.Now()
		m.mu.Unlock()
	}
}

func (m *match) publish(flags uint32) {
	m.tick++
	if err := m.sender.Publish(world, m.tick|flags, stateAt(m.tick|flags)); err != nil {
		m.tb.Fatal(err)
	}
}

const tickTime = 16 * time.Millisecond

func (m *match) play(ticks int) {
	for range ticks {
		m.publish(0)
		time.Sleep(tickTime)
	}
}

// step publishes a tick, and waits until it has arrived with no later one to help.
func (m *match) step() {
	m.tb.Helper()
	m.publish(0)
	m.converge()
}

func (m *match) converge() {
	m.tb.Helper()
	eventually(m.tb, "the newest tick arrives", func() bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		return m.newest == m.tick
	})
}

// stepUntilSplit goes on until five more ticks have gone through both plugins.
func (m *match) stepUntilSplit() {
	m.tb.Helper()
	want := m.receiver.Link().Stats().ReceivedSplit + 5
	eventually(m.tb, "the stream uses the plugin", func() bool {
		m.step()
		return m.receiver.Link().Stats().ReceivedSplit >= want
	})
}

// longestGap returns the longest time between two snapshots since it was last called.
func (m *match) longestGap() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	gap := m.longest
	m.longest, m.lastAt = 0, time.Now()
	return gap
}

func eventually(tb testing.TB, what string, done func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting until %s", what)
		}
	}
}
