package tunnel

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/internal/trace"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

// cost sends each tick's datagrams over a clean link, and returns deltamw's bytes for them.
func cost(t *testing.T, ticks [][][]byte) uint64 {
	p := newPair(t, UDP, nil, netsim.Config{Delay: 20 * time.Millisecond})
	for _, tick := range ticks {
		for _, datagram := range tick {
			p.send(Message{Data: datagram})
		}
		p.run(100 * time.Millisecond)
	}
	p.run(time.Second)
	got := make([][]byte, len(p.got))
	for i, m := range p.got {
		got[i] = m.Data
	}
	// Datagrams may change places.
	if !slices.EqualFunc(slices.SortedFunc(slices.Values(slices.Concat(ticks...)), bytes.Compare), slices.SortedFunc(slices.Values(got), bytes.Compare), bytes.Equal) {
		t.Fatal("what came out is not what went in")
	}
	return p.server.Stats().SentBytes
}

func TestStatesInFragmentsCostLittleMoreThanWholeOnes(t *testing.T) {
	for _, name := range []string{"stk-race24-state", "godot-arena64-state"} {
		var whole, split [][][]byte
		var sequence uint16
		for _, state := range testkit.Must(trace.Load(testenv.Data(t, "traces", name+".trace.zst"))).States()[:200] {
			whole = append(whole, [][]byte{state})
			split = append(split, nil)
			for index, piece := range slices.Collect(slices.Chunk(state, 1372)) {
				sequence++
				head := append(binary.BigEndian.AppendUint16([]byte("\x00\x00\x0c\x00"), sequence), 0, 0, 0, byte(index))
				split[len(split)-1] = append(split[len(split)-1], append(head, piece...))
			}
		}
		a, b := cost(t, whole), cost(t, split)
		if len(split[199]) < 2 || float64(b) > 1.1*float64(a)+30*float64(sequence) {
			t.Errorf("%s: %d bytes whole, %d in %d fragments", name, a, b, sequence)
		} else {
			t.Logf("%s: %d bytes whole, %d in %d fragments", name, a, b, sequence)
		}
	}
}

func TestNoiseCostsAFixedOverheadAndFewEncodes(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 7))
	p := newPair(t, UDP, nil, netsim.Config{Delay: 20 * time.Millisecond})
	const count, size = 1000, 1000
	before := p.server.Stats().SentBytes
	for range count {
		p.send(Message{Data: noise(r, size)})
		p.run(10 * time.Millisecond)
	}
	stats := p.server.Stats()
	if overhead := (stats.SentBytes-before)/count - size; overhead > 16 || stats.Encodes > count/10 {
		t.Errorf("%d bytes of overhead for each, and %d encodes", overhead, stats.Encodes)
	}
}

// BenchmarkDatagram is both ends' work for one datagram of 1,000 bytes, without sockets.
func BenchmarkDatagram(b *testing.B) {
	r := rand.New(rand.NewPCG(8, 8))
	state := noise(r, 1000)
	source := rand.NewChaCha8([32]byte{})
	for _, c := range []struct {
		name string
		next func() []byte
	}{
		{"noise", func() []byte { return state[:testkit.Must(source.Read(state))] }},
		{"drift", func() []byte { return drift(r, state) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			p := newPair(b, UDP, nil, netsim.Config{})
			before := p.server.Stats().SentBytes
			for b.Loop() {
				p.send(Message{Data: c.next()})
				p.run(step)
				p.got = p.got[:0]
			}
			b.ReportMetric(float64(p.server.Stats().SentBytes-before)/float64(b.N), "link-B/op")
		})
	}
}
