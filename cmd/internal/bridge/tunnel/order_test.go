package tunnel

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/internal/enet/wire"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

// The first byte of a test's message is its kind, of which 0 and 1 have rules, and the next four its number.
const (
	ruledKinds = 2
	allKinds   = 5
)

func numberOf(m Message) int { return int(binary.BigEndian.Uint32(m.Data[1:])) }

func TestEveryGuaranteeHoldsOnABadNetwork(t *testing.T) {
	for _, game := range []Game{ENet, TCP} {
		for seed := range uint64(12) {
			t.Run(fmt.Sprintf("%s/seed=%d", game, seed), func(t *testing.T) {
				p := newPair(t, game, mustRules(t, "prefix=00", "prefix=01,codec=zstd"), netsim.Config{
					Seed: seed, Loss: 0.2, Delay: 40 * time.Millisecond, Jitter: 20 * time.Millisecond, Reorder: 0.2, Duplicate: 0.05,
				})
				r := rand.New(rand.NewPCG(seed, 0))
				var bodies [allKinds][]byte
				for i := range bodies {
					bodies[i] = noise(r, 20+r.IntN(300))
				}
				var sent []Message
				for number := range 600 {
					kind := r.IntN(allKinds)
					m := Message{Data: append(binary.BigEndian.AppendUint32([]byte{byte(kind)}, uint32(number)), drift(r, bodies[kind])...)}
					if game == ENet {
						m.Delivery = wire.Delivery(r.IntN(3))
						if kind >= ruledKinds {
							m.Channel = uint8(r.IntN(2))
						}
					}
					sent = append(sent, m)
					p.send(m)
					p.run(time.Duration(r.IntN(2)) * 10 * time.Millisecond)
				}
				p.run(10 * time.Second)
				checkGuarantees(t, sent, p.got)
				if rest := p.unpacker.Drain(); len(rest) > 0 || p.unpacker.held != 0 || p.unpacker.Stats().Overflowed > 0 {
					t.Errorf("%d messages were left waiting, held = %d, %+v", len(rest), p.unpacker.held, p.unpacker.Stats())
				}
			})
		}
	}
}

func checkGuarantees(t *testing.T, sent, got []Message) {
	t.Helper()
	arrived := map[int]bool{}
	last := map[uint8]int{}
	unreliable := 0
	for _, m := range got {
		n := numberOf(m)
		if want := sent[n]; m.Channel != want.Channel || m.Delivery != want.Delivery || !bytes.Equal(m.Data, want.Data) || arrived[n] {
			t.Fatalf("message %d is changed or doubled", n)
		}
		arrived[n] = true
		if m.Delivery != wire.Reliable {
			unreliable++
		}
		if m.Delivery == wire.Unsequenced {
			continue
		}
		if n < last[m.Channel] {
			t.Fatalf("message %d follows %d on channel %d", n, last[m.Channel], m.Channel)
		}
		last[m.Channel] = n
	}
	// With the order kept, a reliable message that arrives at all was overtaken by none.
	for n, m := range sent {
		newer := func(other Message) bool { return other.Data[0] == m.Data[0] && numberOf(other) > n }
		if m.Delivery == wire.Reliable && !arrived[n] && (m.Data[0] >= ruledKinds || !slices.ContainsFunc(got, newer)) {
			t.Fatalf("reliable message %d of kind %d is lost", n, m.Data[0])
		}
	}
	if slices.ContainsFunc(sent, func(m Message) bool { return m.Delivery == wire.Sequenced }) && unreliable < len(sent)/4 {
		t.Errorf("only %d unreliable messages arrived", unreliable)
	}
}

// packAll packs messages named by their text. The first letter is the delivery.
func packAll(p *Packer, texts ...string) map[string]deltamw.Message {
	packed := map[string]deltamw.Message{}
	for _, text := range texts {
		m := p.Pack(Message{Delivery: wire.Delivery(bytes.IndexByte([]byte("rsu"), text[0])), Data: []byte(text)})
		m.Bytes = bytes.Clone(m.Bytes)
		packed[text] = m
	}
	return packed
}

func TestOrderAcrossKinds(t *testing.T) {
	for name, c := range map[string]struct{ sent, arrive, want []string }{
		"sequenced waits for reliable":       {[]string{"r1", "s2"}, []string{"s2", "r1"}, []string{"r1", "s2"}},
		"sequenced never follows newer":      {[]string{"s1", "s2"}, []string{"s2", "s1"}, []string{"s2"}},
		"sequenced never follows a reliable": {[]string{"s1", "r2"}, []string{"r2", "s1"}, []string{"r2"}},
		"unsequenced waits for nothing":      {[]string{"r1", "u2", "u3"}, []string{"u3", "u2", "r1"}, []string{"u3", "u2", "r1"}},
		"event waits for reliable snapshot":  {[]string{"rS1", "r2"}, []string{"r2", "rS1"}, []string{"rS1", "r2"}},
		"newer snapshot frees the event":     {[]string{"rS1", "r2", "rS3"}, []string{"r2", "rS3"}, []string{"r2", "rS3"}},
		"event ignores a lossy snapshot":     {[]string{"sS1", "r2"}, []string{"r2"}, []string{"r2"}},
	} {
		terms := Terms{Game: ENet, Headers: true}
		packed := packAll(NewPacker(terms, mustRules(t, "prefix=53,offset=1")), c.sent...)
		u := NewUnpacker(terms)
		var got []string
		for _, text := range c.arrive {
			for _, m := range testkit.Must(u.Unpack(packed[text])) {
				got = append(got, string(m.Data))
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestStateOfOneChannelNeverReplacesThatOfAnother(t *testing.T) {
	p := NewPacker(Terms{Game: ENet, Headers: true}, mustRules(t, "prefix=00"))
	first := p.Pack(Message{Channel: 3, Data: []byte{0}}).Delivery
	other := p.Pack(Message{Channel: 4, Data: []byte{0}}).Delivery
	if first != deltamw.Latest || other != deltamw.Every {
		t.Errorf("the channels go as %v and %v", first, other)
	}
}

func TestWaitingIsBoundedAndLosesNothingReliable(t *testing.T) {
	terms := Terms{Game: ENet, Headers: true}
	p := NewPacker(terms, mustRules(t, "prefix=53"))
	u := NewUnpacker(terms)
	p.Pack(Message{Data: []byte("S, which never arrives")})
	const count = 100
	passed := 0
	for range count {
		for _, delivery := range []wire.Delivery{wire.Reliable, wire.Sequenced} {
			for _, m := range testkit.Must(u.Unpack(p.Pack(Message{Delivery: delivery, Data: make([]byte, 64<<10)}))) {
				if m.Delivery == wire.Reliable {
					passed++
				}
			}
			if u.held > maxHeld {
				t.Fatalf("%d bytes are held", u.held)
			}
		}
	}
	if passed != count || u.Stats().Overflowed != 1 {
		t.Errorf("%d of %d reliable messages passed, %+v", passed, count, u.Stats())
	}
}

func TestEachTruncationOfAHeaderIsRefused(t *testing.T) {
	terms := Terms{Game: ENet, Headers: true}
	p := NewPacker(terms, mustRules(t, "size=1"))
	p.Pack(Message{Data: []byte{1}})
	whole := p.Pack(Message{Delivery: wire.Sequenced})
	for n := range len(whole.Bytes) {
		cut := whole
		cut.Bytes = whole.Bytes[:n]
		if _, err := NewUnpacker(terms).Unpack(cut); !errors.Is(err, ErrMalformed) {
			t.Errorf("%d of %d bytes: %v", n, len(whole.Bytes), err)
		}
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add([]byte("\x28\x00\x00\x04\x01\x01\x00\x01x|\x01\x02\x00\x00y|\x10\x01\x00\x01\x05\x01z"))
	f.Fuzz(func(t *testing.T, input []byte) {
		u := NewUnpacker(Terms{Game: ENet, Headers: true})
		for b := range bytes.SplitSeq(input, []byte("|")) {
			if len(b) >= 2 {
				_, _ = u.Unpack(deltamw.Message{Stream: deltamw.StreamID(b[0]), Delivery: deltamw.Delivery(b[1] % 3), Tick: uint32(b[1]), Bytes: b[2:]})
			}
		}
		u.Drain()
		if u.held != 0 {
			t.Errorf("%d bytes are held after Drain", u.held)
		}
	})
}
