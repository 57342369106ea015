package dissect

import (
	"slices"

	"github.com/tickdelta/tickdelta/cmd/internal/capture"
	"github.com/tickdelta/tickdelta/internal/enet/wire"
)

// maxTabs outlasts the repeats of a fragment: it is two seconds of fragmented packets at 60 Hz.
const maxTabs = 128

type enet struct {
	sink      Sink
	checksum  bool
	datagram  wire.Datagram
	assembler wire.Assembler
	// tabs hold what the fragments of recent packets have cost, oldest first.
	tabs []tab
	// used says that the connection is past its handshake.
	used bool
}

type tab struct {
	channel uint8
	order   uint16
	total   uint32
	cost    int
	// settled says that the packet was whole, so that further fragments are repeats.
	settled bool
}

func newENet(checksum bool, sink Sink) *enet {
	return &enet{sink: sink, checksum: checksum, assembler: wire.Assembler{MaxPacket: MaxMessage}}
}

func isConnect(d *wire.Datagram) bool {
	return d.Peer == wire.NoPeer && d.Commands[0].Kind == wire.Connect
}

func (e *enet) Starts(p *capture.Packet) bool {
	return e.used && e.datagram.Parse(p.Payload, e.checksum) == nil && isConnect(&e.datagram)
}

func carriesData(c *wire.Command) bool {
	return c.Kind == wire.SendReliable || c.Kind == wire.SendUnreliable || c.Kind == wire.SendUnsequenced || isFragment(c)
}

func isFragment(c *wire.Command) bool {
	return c.Kind == wire.SendFragment || c.Kind == wire.SendUnreliableFragment
}

func weight(c *wire.Command) int { return c.Kind.Size() + len(c.Data) }

func (e *enet) Feed(p *capture.Packet) (goodbye bool) {
	if p.Cut() || e.datagram.Parse(p.Payload, e.checksum) != nil {
		e.sink.Unread(wireBytes(p))
		return false
	}
	e.used = e.used || e.datagram.Peer != wire.NoPeer
	shares := budget{cost: wireBytes(p), weight: p.Length - e.datagram.Size()}
	for i := range e.datagram.Commands {
		c := &e.datagram.Commands[i]
		cost := shares.take(weight(c))
		if carriesData(c) {
			e.assemble(c, cost)
		}
		goodbye = goodbye || c.Kind == wire.Disconnect
	}
	return goodbye
}

func (e *enet) assemble(c *wire.Command, cost int) {
	packet, whole, err := e.assembler.Add(c)
	if err != nil {
		e.sink.Unread(cost)
		return
	}
	if isFragment(c) {
		t := e.tabOf(c)
		t.cost += cost
		if whole {
			cost = t.cost
			t.cost = 0
			t.settled = true
		}
	}
	if whole {
		e.sink.Message(packet, cost)
	}
}

func (e *enet) tabOf(c *wire.Command) *tab {
	for at, t := range slices.Backward(e.tabs) {
		if t.channel == c.Channel && t.order == c.Order && t.total == c.Fragment.Total {
			return &e.tabs[at]
		}
	}
	if len(e.tabs) == maxTabs {
		e.closeOldestTab()
	}
	e.tabs = append(e.tabs, tab{channel: c.Channel, order: c.Order, total: c.Fragment.Total})
	return &e.tabs[len(e.tabs)-1]
}

func (e *enet) closeOldestTab() {
	if !e.tabs[0].settled {
		e.sink.Unread(e.tabs[0].cost)
	}
	e.tabs = slices.Delete(e.tabs, 0, 1)
}

func (e *enet) End() {
	for len(e.tabs) > 0 {
		e.closeOldestTab()
	}
}
