package mux

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
)

var lanes = transport.Limits{Reliable: 148_716, Unreliable: 1194}

const oneWay = 30 * time.Millisecond

// pair is two ends on virtual time. Its unreliable lane loses, repeats and reorders a share of the messages.
type pair struct {
	t       *testing.T
	random  *rand.Rand
	faults  float64
	now     time.Duration
	ends    [2]*end
	flights []flight
}

type end struct {
	*Mux
	got []Delivery
	// sent counts the messages of each lane, and bytes is what they cost.
	sent  [2]int
	bytes int
	// reliableAt is when the last reliable message arrives.
	reliableAt time.Duration
}

type flight struct {
	at      time.Duration
	to      *end
	lane    transport.Lane
	message []byte
}

func newPair(t *testing.T, seed uint64, faults float64) *pair {
	p := &pair{t: t, random: rand.New(rand.NewPCG(seed, 0)), faults: faults, ends: [2]*end{{}, {}}}
	for i, e := range p.ends {
		e.Mux = New(Config{Lanes: lanes, Numbered: true, Offers: true, Send: func(lane transport.Lane, message []byte) error {
			return p.carry(e, flight{at: p.now + oneWay, to: p.ends[1-i], lane: lane, message: bytes.Clone(message)})
		}})
	}
	return p
}

func (p *pair) chance() bool { return p.random.Float64() < p.faults }

func (p *pair) carry(from *end, f flight) error {
	testkit.NoError(p.t, lanes.Check(f.lane, len(f.message)))
	if f.lane == transport.Reliable && p.chance() {
		return transport.ErrBusy
	}
	from.sent[f.lane]++
	from.bytes += len(f.message) + datagramCost
	if p.chance() {
		f.at += time.Duration(p.random.IntN(300)) * time.Millisecond
	}
	lost, repeated := p.chance(), p.chance()
	switch {
	case f.lane == transport.Reliable:
		f.at = max(f.at, from.reliableAt)
		from.reliableAt = f.at
	case lost:
		return nil
	case repeated:
		p.flights = append(p.flights, f)
		f.message = bytes.Clone(f.message)
	}
	p.flights = append(p.flights, f)
	return nil
}

func (p *pair) run(span time.Duration) {
	for end := p.now + span; p.now < end; {
		p.now += time.Millisecond
		due := slices.DeleteFunc(slices.Clone(p.flights), func(f flight) bool { return f.at > p.now })
		p.flights = slices.DeleteFunc(p.flights, func(f flight) bool { return f.at <= p.now })
		for _, f := range due {
			f.to.got = testkit.Must(f.to.Receive(p.now, f.lane, f.message, f.to.got))
		}
		for _, e := range p.ends {
			if at, waiting := e.Deadline(); waiting && at <= p.now {
				e.Tick(p.now)
			}
		}
	}
}

func (p *pair) send(from int, packet []byte) {
	for waited := 0; errors.Is(p.ends[from].Send(p.now, transport.Reliable, packet), transport.ErrBusy); waited++ {
		if waited == 10_000 {
			p.t.Fatal("the window stays shut")
		}
		p.run(time.Millisecond)
	}
}

func (e *end) has(want [][]byte) bool {
	return slices.EqualFunc(e.got, want, func(d Delivery, b []byte) bool { return bytes.Equal(d.Bytes, b) })
}

func TestReliablePacketsArriveOnceAndInOrder(t *testing.T) {
	for seed := range uint64(15) {
		p := newPair(t, seed, float64(seed%5)/8)
		for _, e := range p.ends {
			// The numbers wrap on the way.
			e.sender.first = 1<<16 - 100
			e.receiver.next = 1<<16 - 100
		}
		var want [2][][]byte
		for i := range 300 {
			from := p.random.IntN(2)
			packet := testkit.Noise(uint64(i), 1+p.random.IntN(p.ends[0].Limits().Reliable)>>p.random.IntN(12))
			p.send(from, packet)
			want[1-from] = append(want[1-from], packet)
			p.run(time.Duration(p.random.IntN(200)>>p.random.IntN(12)) * time.Millisecond)
		}
		p.run(10 * time.Second)
		for i, e := range p.ends {
			if _, waiting := e.Deadline(); !e.has(want[i]) || waiting || len(e.sender.queue) > 0 {
				t.Fatalf("seed %d: end %d got %d of %d packets, and keeps %d segments", seed, i, len(e.got), len(want[i]), len(e.sender.queue))
			}
		}
	}
}

func TestOnACleanLinkAcksRideAndNothingIsRepeated(t *testing.T) {
	const ticks, size = 200, 20
	p := newPair(t, 1, 0)
	for range ticks {
		p.send(0, make([]byte, size))
		p.send(1, make([]byte, size))
		p.run(50 * time.Millisecond)
	}
	p.run(time.Second)
	if e := p.ends[0]; e.sent[transport.Reliable] > 0 || e.sent[transport.Unreliable] > ticks+1 || e.bytes > (ticks+1)*(datagramCost+overhead+size) {
		t.Errorf("%d ticks took %v messages of %d bytes", ticks, e.sent, e.bytes)
	}
}

func TestADownloadFillsItsWindowAndRepeatsLittleMoreThanIsLost(t *testing.T) {
	const packets = 3000
	for _, faults := range []float64{0, 0.01} {
		p := newPair(t, 1, faults)
		for range packets {
			p.send(0, make([]byte, 1100))
		}
		windows := float64(p.now) / float64(2*oneWay)
		if repeats := p.ends[0].sent[transport.Reliable]; float64(repeats) > 5*faults*packets || faults == 0 && windows > 1.2*packets/window {
			t.Errorf("with %v faults, %d repeats in %.0f round trips", faults, repeats, windows)
		}
	}
}

func TestALastPacketThatIsLostIsRepeatedSoonOrAtClosing(t *testing.T) {
	p := newPair(t, 1, 0)
	want := [][]byte{[]byte("first"), []byte("lost"), []byte("last words")}
	p.send(0, want[0])
	p.run(time.Second)
	p.send(0, want[1])
	p.flights = nil
	p.run(400 * time.Millisecond)
	if !p.ends[1].has(want[:2]) {
		t.Errorf("%d packets have arrived", len(p.ends[1].got))
	}
	p.send(0, want[2])
	p.flights = nil
	p.ends[0].Close(p.now)
	p.run(oneWay)
	if !p.ends[1].has(want) {
		t.Errorf("after closing, %d packets have arrived", len(p.ends[1].got))
	}
}

// offer plays datagrams of which deltamw makes packets of the coded size.
func (e *end) offer(count, size, coded int) {
	for range count {
		if !e.Offer(0, make([]byte, size)) {
			_ = e.Send(0, transport.Unreliable, make([]byte, coded))
		}
	}
}

func TestADirectionCodesOnlyWhileThatGains(t *testing.T) {
	const count, size = 20_000, 50
	e := newPair(t, 1, 0).ends[0]
	e.offer(count, size, size+8)
	if bare := count * (size + datagramCost); e.bytes > bare*101/100 {
		t.Errorf("datagrams that do not compress took %d bytes, and bare they take %d", e.bytes, bare)
	}
	e.offer(count, size, size/2)
	if !e.Coding() {
		t.Error("datagrams that have begun to compress still go bare")
	}
}

func TestAMatchAfterALobbyIsTriedAtOnce(t *testing.T) {
	e := newPair(t, 1, 0).ends[0]
	e.offer(3*trialWindow, 20, 60)
	lobby := e.Coding()
	e.offer(2*trialWindow, 400, 100)
	if lobby || !e.Coding() {
		t.Errorf("coding in the lobby: %v; in the match: %v", lobby, e.Coding())
	}
}

func TestAGainThatItsAcksEatUpIsNone(t *testing.T) {
	p := newPair(t, 1, 0)
	for range 3 * trialWindow {
		p.ends[0].offer(1, 50, 40)
		_ = p.ends[1].Send(p.now, transport.Unreliable, []byte("ack"))
		p.run(50 * time.Millisecond)
	}
	if p.ends[0].Coding() {
		t.Error("each datagram saves 10 bytes and causes another, and is still coded")
	}
}

func TestABurstAndAWaitingAckShareOneDatagram(t *testing.T) {
	p := newPair(t, 1, 0)
	e := p.ends[0]
	e.offer(3*trialWindow, 50, 60)
	p.flights = nil
	want := [][]byte{[]byte("\xffack"), {}, []byte("second"), []byte("reliable")}
	_ = e.Send(0, transport.Unreliable, want[0])
	e.Cork()
	e.Offer(0, want[1])
	e.Offer(0, want[2])
	p.send(0, want[3])
	e.Uncork()
	datagrams := len(p.flights)
	p.run(oneWay)
	if datagrams != 1 || !p.ends[1].has(want) {
		t.Errorf("%d datagrams brought %+v", datagrams, p.ends[1].got)
	}
}

func TestEveryFirstByteSurvives(t *testing.T) {
	p := newPair(t, 1, 0)
	var want []Delivery
	for first := range 256 {
		for kind, mark := range map[Kind]byte{Unreliable: markPacket, Bare: markBare} {
			want = append(want, Delivery{Kind: kind, Bytes: []byte{byte(first), 1}})
			p.ends[0].add(item{mark: mark, bytes: []byte{byte(first), 1}})
		}
	}
	p.ends[0].flush()
	p.run(oneWay)
	if !reflect.DeepEqual(p.ends[1].got, want) {
		t.Errorf("got %v", p.ends[1].got)
	}
}

func FuzzReceive(f *testing.F) {
	f.Add([]byte("\xfc\x01\x00\xfe\x04\xfb\x00\x00a\xfa\x01\x00b"), []byte("\xfd\x00\x00\x01\x06\xf9bare"))
	f.Add([]byte("\xfe\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"), []byte("\xfa\x05\x00early"))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		p := newPair(t, 1, 0)
		p.send(0, make([]byte, 5000))
		for _, message := range [][]byte{first, second, first} {
			if _, err := p.ends[0].Receive(0, transport.Unreliable, message, nil); err != nil && !errors.Is(err, ErrMalformed) {
				t.Error(err)
			}
		}
		p.ends[0].Close(0)
	})
}

func TestABusyUnreliableLaneLosesNothing(t *testing.T) {
	room := 1
	var carried []string
	m := New(Config{Lanes: lanes, Offers: true, Send: func(_ transport.Lane, message []byte) error {
		if room == 0 {
			return transport.ErrBusy
		}
		room--
		carried = append(carried, string(message[len(message)-1:]))
		return nil
	}})
	m.gauge.rest.windows = 1
	for _, datagram := range []string{"a", "b", "c"} {
		testkit.WantEqual(t, "whether the Mux takes "+datagram, m.Offer(0, []byte(datagram)), datagram != "c")
	}
	testkit.WantError(t, m.Send(0, transport.Unreliable, []byte("c")), transport.ErrBusy)
	room = 1
	testkit.NoError(t, m.Send(0, transport.Unreliable, []byte("c")))

	// Nothing follows the last message, so a timer has to see it off.
	room = 1
	at, waiting := m.Deadline()
	m.Tick(at)
	if !waiting || !slices.Equal(carried, []string{"a", "b", "c"}) {
		t.Errorf("the lane has carried %q", carried)
	}
	if _, waiting := m.Deadline(); waiting {
		t.Error("the timer runs on")
	}
}
