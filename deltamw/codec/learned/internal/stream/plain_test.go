package stream_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	rc "github.com/tickdelta/tickdelta/deltamw/internal/rangecoder"
)

// plain is the decoder of docs/codecs/learned-stream-format.md, with that page's
// names and numbers. It shares only the range coder with the real one, and keeps
// the whole history, so reading a byte that is not there yet panics.
type plain struct {
	banks             rc.Mixer
	shared            rc.HashedMixer
	seen              [9]int
	changesSeen       int
	echoes            [1024]int
	value, mark, step []int

	table                               [1024]plainMessage
	count, expected, reference, symbols uint32
	recent                              []uint32
	lastTick, tickStep                  uint32

	distance, former, home, inserted, scar, kind, changeRate int
	away                                                     bool
	last                                                     plainChange

	in    rc.Decoder
	block codec.Block
	limit int
	used  map[usage]bool
}

type plainMessage struct{ start, stream, symbol, label, shape int }

type plainChange struct {
	symbol, carry, classes, wasStill, adjacent int
	spreads                                    bool
}

// usage is one symbol of one of the page's tables.
type usage struct {
	table  string
	symbol int
}

const (
	ofPlace = iota
	ofKind
	ofRun
	ofOperand
	ofDigit
	ofHigh
	ofLow
	ofReference
	ofLabel
)

var errRejected = errors.New("rejected")

func failIf(wrong bool) {
	if wrong {
		panic(errRejected)
	}
}

func is(c bool) int {
	if c {
		return 1
	}
	return 0
}

func bitlen(n int) int { return bits.Len(uint(n)) }
func abs(n int) int    { return max(n, -n) }

// hash returns the top n bits of the page's hash.
func hash(x, n int) int { return int(uint32(x) * 0x9E3779B1 >> (32 - n)) }

func blankPlain() *plain {
	return &plain{
		value: []int{0}, mark: []int{255}, step: []int{0},
		distance: 1, count: 1, recent: make([]uint32, 7), tickStep: 1,
		used: map[usage]bool{},
	}
}

var primedPlain = sync.OnceValue(func() *plain {
	text, err := os.ReadFile("primer.hex")
	p := blankPlain()
	for _, line := range strings.Fields(string(text)) {
		var payload hexBytes
		err = errors.Join(err, payload.UnmarshalText([]byte(line)), p.Decode(new(codec.Block), payload, 1<<10))
	}
	if err != nil {
		panic(err)
	}
	return p
})

func newPlain() *plain {
	p := blankPlain()
	p.banks = primedPlain().banks
	p.shared = primedPlain().shared
	return p
}

func (p *plain) pos() int                 { return len(p.value) }
func (p *plain) reach() int               { return min(p.pos(), 32768) }
func (p *plain) m(n uint32) *plainMessage { return &p.table[n%1024] }
func (p *plain) raw(n int) int            { return int(p.in.Raw(uint(n))) }

func (p *plain) use(table string, symbol int) int {
	p.used[usage{table, symbol}] = true
	return symbol
}

func (p *plain) preceding(n int) int {
	if n > p.pos() {
		return 0
	}
	return p.value[p.pos()-n]
}

func (p *plain) record(v, m, s int) {
	p.value = append(p.value, v)
	p.mark = append(p.mark, m)
	p.step = append(p.step, s)
}

func (p *plain) put(v, m, s int) {
	failIf(len(p.block.Bytes) == p.limit)
	p.block.Bytes = append(p.block.Bytes, byte(v))
	p.record(v, m, s)
}

func (p *plain) topic(t int, contexts ...int) int {
	rate := uint8(255)
	if p.seen[t] >= 128 {
		rate = []uint8{253, 222, 182, 143, 111, 90, 77, 71, 67, 65, 64}[bitlen(p.seen[t])-8]
	}
	p.seen[t] = min(p.seen[t]+1, 1<<17)
	var rows uint64
	for i, c := range contexts {
		rows |= uint64(hash(c*64+t*4+i, 10)) << (16 * i)
	}
	return int(p.in.Hashed(&p.shared, rows, rate))
}

func (p *plain) number(t, use, hint, other int) int64 {
	first := p.use("number", p.topic(t, 0, use, hint*32+use, other*32+use))
	if first < 12 {
		return int64(first)
	}
	if first == 15 {
		n := p.raw(5)
		return 1<<n + int64(p.raw(n))
	}
	prefix := first
	digits := 0
	for i := first - 12; i >= 0; i-- {
		digit := p.topic(ofDigit, first*4+i, prefix, prefix*32+use, (prefix*256^hint)*32+use)
		prefix = prefix*16 + digit
		digits = digits*16 + digit
	}
	return int64(digits + []int{12, 28, 284}[first-12])
}

func (p *plain) Decode(block *codec.Block, payload []byte, limit int) (err error) {
	defer func() {
		cause := recover()
		if rejection, _ := cause.(error); errors.Is(rejection, errRejected) {
			err = rejection
		} else if cause != nil {
			panic(cause)
		}
	}()
	p.block = codec.Block{}
	p.limit = limit
	if len(payload) > 0 && payload[0] >= 254 {
		p.stored(p.use("stored", int(payload[0])-254) == 1, bytes.NewBuffer(payload[1:]))
	} else {
		p.coded(payload)
	}
	*block = p.block
	return nil
}

func (p *plain) stored(lone bool, rest *bytes.Buffer) {
	varint := func(most uint64) uint64 {
		n, err := binary.ReadUvarint(rest)
		failIf(err != nil || n > most)
		return n
	}
	var entries []codec.Entry
	if lone {
		entries = append(entries, codec.Entry{Stream: uint16(p.m(p.count - 1).stream), Size: rest.Len()})
	} else {
		for range varint(1024) {
			entries = append(entries, codec.Entry{Stream: uint16(varint(math.MaxUint16)), Tick: uint32(varint(math.MaxUint32)), Size: int(varint(math.MaxInt32))})
		}
	}
	for i, entry := range entries {
		failIf(entry.Size > rest.Len())
		p.startMessage(14, p.count-1, 0, int(entry.Stream), entry.Tick)
		for _, v := range rest.Next(entry.Size) {
			p.put(int(v), 0, 0)
		}
		p.endMessage(i == len(entries)-1)
	}
	failIf(len(entries) == 0 || rest.Len() > 0)
	clear(p.echoes[:])
}

func (p *plain) coded(payload []byte) {
	p.in.Reset(payload)
	odds := rc.NewProb(32, 0)
	p.in.Bit(&odds)
	for {
		failIf(len(p.block.Entries) == 1024)
		symbol, source := p.referenceOf()
		label, stream, tick := p.labelOf(symbol, source)
		p.startMessage(symbol, source, label, stream, tick)
		p.events(symbol == 14)
		p.endMessage(p.kind == 0)
		if p.kind == 0 {
			return
		}
	}
}

func (p *plain) referenceOf() (symbol int, source uint32) {
	previous := p.m(p.count - 1)
	e := p.m(p.expected)
	if p.expected == p.count {
		e = previous
	}
	symbols := int(p.symbols & 4095)
	symbol = p.topic(ofReference, symbols&15+16*(previous.shape&1), symbols, previous.shape+256*(p.m(p.recent[1]).shape>>1), e.symbol+16*e.shape)
	switch p.use("reference", symbol) {
	case 0, 1, 2, 3, 4:
		source = p.expected + uint32(symbol)
	case 5:
		source = p.expected + 5 + uint32(p.number(ofOperand, 16, previous.shape, 0))
	case 6:
		source = p.reference + 1
	case 14:
		return symbol, p.count - 1
	case 15:
		source = p.count - 1 - uint32(p.number(ofOperand, 17, previous.shape, symbols&15))
	default:
		source = p.recent[symbol-7]
	}
	failIf(p.count-1-source >= 1023 || p.pos()-p.m(source).start > p.reach())
	return symbol, source
}

func (p *plain) labelOf(symbol int, source uint32) (label, stream int, tick uint32) {
	previous := p.m(p.count - 1)
	opens := previous.shape & 1
	label = p.topic(ofLabel, 0, symbol, p.m(source).label*2+opens, previous.label*2+opens)
	if p.use("stream", label%4) == 3 {
		stream = int(uint16(p.number(ofOperand, 18, previous.stream, 0)))
	} else {
		stream = []int{p.m(source).stream, previous.stream, previous.stream + 1}[label%4] % 65536
	}
	if p.use("tick", label/4) < 3 {
		return label, stream, []uint32{0, p.lastTick, p.lastTick + p.tickStep}[label/4]
	}
	n := p.number(ofOperand, 19, int(p.tickStep&255), 0)
	return label, stream, p.lastTick + uint32([]int64{n / 2, -(n + 1) / 2}[n%2])
}

func (p *plain) startMessage(symbol int, source uint32, label, stream int, tick uint32) {
	p.former = p.distance
	p.distance = 1
	if symbol != 14 {
		p.distance = p.pos() - p.m(source).start
	}
	p.home = p.pos() - p.distance
	p.away = false
	p.inserted = 0
	p.scar = 0
	p.kind = 1
	p.last = plainChange{}
	p.changesSeen = min(p.changesSeen, 1<<20)
	p.changeRate = 15 + 512000/(p.changesSeen+5120)

	*p.m(p.count) = plainMessage{start: p.pos(), stream: stream, symbol: symbol, label: label}
	if tick != 0 && tick != p.lastTick {
		p.tickStep = tick - p.lastTick
		p.lastTick = tick
	}
	p.symbols = p.symbols*16 + uint32(symbol)
	if symbol <= 6 {
		p.expected = source + 1
	}
	p.reference = source
	i := slices.Index(p.recent, source)
	if i < 0 || symbol == 14 {
		i = 6
	}
	p.recent = slices.Insert(slices.Delete(p.recent, i, i+1), 0, p.count)
	p.block.Entries = append(p.block.Entries, codec.Entry{Stream: uint16(stream), Tick: tick})
}

func (p *plain) endMessage(endsBlock bool) {
	start := p.m(p.count).start
	size := p.pos() - start
	head := 0
	if size >= 2 && size < 32768 {
		head = p.value[start] + 256*p.value[start+1]
	}
	p.m(p.count).shape = hash(head+size*65536, 7)*2 + is(endsBlock)
	p.record(0, 255, 0)
	p.count++
	p.block.Entries[len(p.block.Entries)-1].Size = size
}

func (p *plain) events(opening bool) {
	lastJump := -1
	for ; ; opening = false {
		switch {
		case opening:
			p.kind = p.kindAt(19)
		case p.inserted > 0:
			p.kind = p.kindAt(18)
		default:
			p.kind = p.copy()
		}
		p.last.adjacent = 0
		p.last.spreads = false
		switch p.use("kind", p.kind) {
		case 0, 1:
			return
		case 2:
			failIf(p.inserted > 0 || p.mark[p.pos()-p.distance] >= 128)
			failIf(p.change(0, 0))
		case 3:
			n := p.operand(ofRun) + 1
			failIf(n > 2048)
			p.literals(int(n))
		case 4:
			p.literals(1)
			p.jump(int64(p.distance + p.inserted))
		default:
			failIf(p.pos() == lastJump)
			lastJump = p.pos()
			p.jump(p.newDistance())
		}
	}
}

func (p *plain) newDistance() int64 {
	stop := int64(p.distance + p.inserted)
	back := int64(min(p.pos()-p.home, 1<<30))
	if p.kind < 10 {
		return []int64{int64(p.distance), stop, stop - 1, back, int64(p.former)}[p.kind-5]
	}
	if p.kind == 10 {
		n := p.topic(ofOperand, 1, 10, 10+32*is(p.away), 10+32*is(p.inserted > 0))
		return int64(1<<n + p.raw(n))
	}
	n := p.operand(ofOperand)
	return []int64{stop - n, stop + n, back - n, back + n, n}[p.kind-11]
}

func (p *plain) upcoming() (v, m int) {
	if p.distance+p.inserted > 32768 {
		return 0, 0
	}
	s := p.pos() - p.distance - p.inserted
	return p.value[s], p.mark[s]
}

func (p *plain) kindAt(place int) int {
	v, m := p.upcoming()
	if m >= 128 {
		m &= 143
	}
	lost := 256 * is(p.inserted > 0)
	return p.topic(ofKind, 4096+256*is(place >= 16)+m, place*32+p.kind, v+lost, p.preceding(1)+lost)
}

func (p *plain) operand(t int) int64 {
	v, _ := p.upcoming()
	return p.number(t, p.kind, v, p.preceding(1))
}

func (p *plain) jump(wide int64) {
	failIf(wide < 1 || wide > int64(p.reach()))
	d := int(wide)
	stop := p.distance + p.inserted
	far := p.kind == 10 || p.kind == 15
	if abs(d-stop) > 24 && (!far || !p.away) {
		p.home = p.pos() - stop
	}
	if d != p.distance {
		p.former = p.distance
	}
	p.distance = d
	p.inserted = 0
	p.away = far
	p.scar = 2 + p.kind
}

func (p *plain) literals(n int) {
	unmodelled := n >= 24 && p.use("literals", p.raw(1)) == 1
	for i := range n {
		m := 5 * is(i == 0)
		if n <= 4 {
			m = 142
		}
		if unmodelled {
			p.put(p.raw(8), m, 0)
			continue
		}
		a, b := p.preceding(1), p.preceding(2)
		progress := min(n-i, 3) + 4*is(i > 0)
		high := p.topic(ofHigh, progress, a, a>>4, a>>4+b&240)
		p.put(high*16+p.topic(ofLow, high, a*16+high, progress*16+high, a&240+high), m, 0)
	}
	p.inserted = min(p.inserted+n, 32768)
}

func (p *plain) copy() int {
	for {
		s := p.pos() - p.distance
		most := min(p.distance, 64)
		var size, warm int
		for !p.last.spreads && size < most && p.mark[s+size] < 128 {
			warm += is(p.mark[s+size] != 0)
			size++
		}
		full := size == most
		if !full && p.mark[s+size] != 255 {
			escaped := p.change(size, warm)
			if escaped {
				return p.within(size, warm, 0)
			}
			continue
		}
		w := 16 + is(full)
		next := p.topic(ofKind, w*64+bitlen(size)+8*min(warm, 7), w*32+p.kind+16*p.last.adjacent,
			65536+w*256+p.value[s], 65536+p.m(p.reference).shape*2+p.m(p.count-1).shape&1)
		if next == 2 {
			return p.within(size, warm, 1)
		}
		p.pass(size)
		if next != 5 || !full {
			return next
		}
		p.last.adjacent = 0
		if p.distance < 64 {
			p.distance *= 2
		}
	}
}

func (p *plain) pass(n int) {
	for range n {
		s := p.pos() - p.distance
		p.put(p.value[s], max(p.mark[s], p.scar), 0)
		p.scar = 0
	}
	p.scar = 0
}

func (p *plain) within(size, warm, wall int) int {
	if size == 0 {
		return p.kindAt(0)
	}
	s := p.pos() - p.distance
	length := size
	if size > 8 {
		length = 6 + 2*(size/8)
	}
	edges := 16 * is(p.mark[s+size-1] != 0)
	for i := range min(size, 4) {
		edges += is(p.mark[s+i] != 0) << i
	}
	after := p.last.adjacent * (1 + p.last.classes&3)
	place := p.use("place", p.topic(ofPlace, 2*min(warm, 12)+wall, length*256+p.value[s], edges, p.kind+16*after))
	offset := []int{size, 0, size - 1, 0, 1, 2, 3, 4, 6, 1, 2, 4, 6, 10, 18, 0}[place]
	offset += p.raw([]int{7: 1, 2, 0, 1, 1, 2, 3, 4, bitlen(size - 1)}[place])
	if place >= 3 && place <= 8 {
		var warmAt []int
		for k := 1; k < size; k++ {
			if p.mark[s+k] != 0 {
				warmAt = append(warmAt, k)
			}
		}
		failIf(offset >= len(warmAt))
		offset = warmAt[offset]
	}
	failIf(place != 0 && offset >= size)
	p.pass(offset)
	return p.kindAt(place)
}

func class(symbol int) int { return []int{0, 1, 1, 2, 3, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3}[symbol] }

func motion(d int) int {
	d = int(int8(d))
	switch n := abs(d); {
	case n == 0:
		return 0
	case n < 8:
		return 1 + 2*is(n > 1) + is(d < 0)
	default:
		return 5 + is(n >= 32) + is(n == 128)
	}
}

func (p *plain) newByte(symbol, old, stepped, echo, predicted int) int {
	r := p.raw([]int{7: 1, 1, 2, 2, 4, 5, 6, 7}[symbol])
	switch {
	case symbol <= 4:
		return []int{old, stepped, echo, 0, predicted + 128}[symbol] & 255
	case symbol <= 10:
		return (predicted + []int{1, -1, 2 + r, -2 - r, 4 + r, -4 - r}[symbol-5]) & 255
	}
	return (predicted + (1<<(symbol-8)+r>>1)*(1-2*(r&1))) & 255
}

func (p *plain) change(size, warm int) (escaped bool) {
	s := p.pos() + size - p.distance
	old, m := p.value[s], p.mark[s]
	cold := is(m < 128)
	d := p.step[s] * (1 - cold)
	before := m & 15 * (1 - cold)
	steady := m >> 6 & 1
	stepped := (old + d) & 255
	key := 1<<24 + d*is(before != 0)*65536 + old*256
	slot := &p.echoes[hash(key, 10)]
	heard := is(*slot>>8 == key>>8)
	echo := []int{old - d, *slot}[heard] & 255
	adjacent := p.last.adjacent * is(size == 0)

	c0 := []int{m & 63, 15 + 16*min(m, 2)}[cold]
	var contexts uint64
	for i, c := range []int{
		c0,
		is(before != 0) + 2*is(c0 >= 16) + 4*cold + 8*is(p.last.symbol == 0) + 16*p.last.wasStill + 32*adjacent,
		p.last.symbol + 16*adjacent + 32*p.last.adjacent,
		p.last.carry*adjacent + 4*steady + 8*motion(d),
		heard + 2*is(echo == old) + 4*is(echo == stepped) + 8*is(old == 0) + 16*is(stepped == 0) + 32*cold,
		hash(old, 6) ^ 32*cold,
		bitlen(size) + 8*min(bitlen(warm), 3) + 32*is(p.distance > size+1 && p.mark[s+1] >= 128),
		p.last.classes,
	} {
		contexts |= uint64(c) << (8 * i)
	}
	symbol := p.use("change", int(p.in.Mixed(&p.banks, contexts, uint8(p.changeRate))))
	if symbol == 15 {
		return true
	}
	v := p.newByte(symbol, old, stepped, echo, old+d*steady)

	*slot = key + v
	p.changesSeen++
	moved := (v - old) & 255
	sum := old + int(int8(moved))
	p.last = plainChange{
		symbol:   symbol,
		adjacent: 1,
		carry:    1 + is(sum > 255) + 2*is(sum < 0),
		classes:  (p.last.classes*4 + class(symbol)) % 64,
		wasStill: is(before == 0),
		spreads:  cold == 1 && moved != 0,
	}
	newMark := 128 + 16*class(before)
	switch {
	case symbol != 0:
		newMark += symbol + 64*is(abs(int(int8(moved-d))) < abs(int(int8(moved))))
	case cold == 1:
		newMark = m
	case before == 0 || m&48 == 0:
		newMark = 1
	}
	p.pass(size)
	p.put(v, newMark, []int{d, moved}[is(moved != 0)])
	return false
}
