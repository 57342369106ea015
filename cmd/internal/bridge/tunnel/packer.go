package tunnel

import (
	"slices"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/internal/enet/wire"
)

// Packer is the sending end of one direction. It is for one goroutine at a time.
type Packer struct {
	terms     Terms
	rules     []series
	reliable  sorter
	datagrams sorter
	channels  map[uint8]*sendOrder
	buf       []byte
	// lastSize is the length of the message before this one.
	lastSize int
}

// series is a rule with the number of messages that it has matched.
type series struct {
	Rule
	tick uint32
}

type sendOrder struct {
	last position
	// needs are the reliable snapshots since the last message on an Every stream.
	needs []need
}

// NewPacker returns a Packer. Only the server's has rules, and at most [MaxRules].
func NewPacker(terms Terms, rules []Rule) *Packer {
	p := &Packer{
		terms:     terms,
		reliable:  sorter{places: int(firstDatagram-firstReliable) - 1},
		datagrams: sorter{places: int(firstRule-firstDatagram) - 1},
		channels:  map[uint8]*sendOrder{},
	}
	for _, rule := range rules {
		p.rules = append(p.rules, series{Rule: rule})
	}
	return p
}

// Pack returns what to [Submit] for the game's next message. Its stream stands
// for the message's kind. Its bytes end with m.Data, and are valid until the
// next call or until m.Data changes.
func (p *Packer) Pack(m Message) deltamw.Message { return p.pack(m, p.rules) }

// PackPiece is Pack for bytes that may not be one whole message. No rule takes them.
func (p *Packer) PackPiece(m Message) deltamw.Message { return p.pack(m, nil) }

func (p *Packer) pack(m Message, rules []series) deltamw.Message {
	m.Delivery = p.terms.delivery(m)
	out := p.route(m, rules)
	p.lastSize = len(m.Data)
	out.Bytes = m.Data
	if p.terms.Headers {
		h := p.place(m, out)
		p.buf = append(h.append(p.buf[:0], out.Delivery), m.Data...)
		out.Bytes = p.buf
	}
	return out
}

func (p *Packer) route(m Message, rules []series) deltamw.Message {
	for i := range rules {
		if r := &rules[i]; r.Matches(m) && (r.Segment == 0 || p.lastSize < r.Segment) {
			// State on one channel must not replace state on another, so a rule keeps to its first.
			r.Channel = m.Channel
			r.HasChannel = true
			r.tick++
			return deltamw.Message{Stream: RuleStream(i), Delivery: deltamw.Latest, Tick: r.tick}
		}
	}
	label := uint16(m.Channel)<<8 | uint16(m.Delivery)
	if m.Delivery == wire.Reliable {
		return deltamw.Message{Stream: firstReliable + deltamw.StreamID(p.reliable.sort(label, m.Data)), Delivery: deltamw.Every}
	}
	return deltamw.Message{Stream: firstDatagram + deltamw.StreamID(p.datagrams.sort(label, m.Data)), Delivery: deltamw.Arrival}
}

// place gives a message the next position of its channel.
func (p *Packer) place(m Message, out deltamw.Message) header {
	h := header{channel: m.Channel, delivery: m.Delivery}
	if m.Delivery == wire.Unsequenced {
		return h
	}
	order := p.channels[m.Channel]
	if order == nil {
		order = new(sendOrder)
		p.channels[m.Channel] = order
	}
	if out.Delivery == deltamw.Every {
		h.needs = order.needs
		order.last = position{every: order.last.every + 1}
		order.needs = order.needs[:0]
		return h
	}
	order.last.since++
	h.at = order.last
	h.needs = order.needs
	if rule, ok := RuleOf(out.Stream); ok && m.Delivery == wire.Reliable {
		// This snapshot stands in for the rule's last one.
		order.needs = slices.DeleteFunc(order.needs, func(n need) bool { return int(n.rule) == rule })
		h.needs, order.needs = order.needs, append(order.needs, need{rule: uint8(rule), tick: out.Tick})
	}
	return h
}
