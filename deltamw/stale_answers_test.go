package deltamw

import (
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

func TestAReceiptThatIsVeryLateFreesNothing(t *testing.T) {
	testenv.NothingToRace(t)
	p := version2.newPair(t)
	sendAll := func(count int) {
		for n := range count {
			p.check(p.server.Send(events, []byte{1}))
			if n%4096 == 4095 {
				p.run(4 * oneWay)
			}
		}
		p.run(2 * time.Second)
	}
	sendAll(100)
	key := &p.client.session.Out
	var late wire.Packer
	late.Reset(nil, minPacket)
	late.Add(wire.AppendEmpty(nil, key))
	late.Mount(wire.Riders{}.WithReceipt(100))

	// The low 16 bits of the late count now match those of a message that is on its way.
	sendAll(1<<16 - 50)
	p.server.lose = loseAll
	sendAll(100)
	p.deliver(p.server, late.Packet())
	p.server.lose = nil
	p.reattach()
	p.run(2 * time.Second)
	testkit.WantEqual(t, "messages", len(p.client.taken), 100+1<<16-50+100)
}

func TestAFloodOfRestartsIsNotFollowed(t *testing.T) {
	p := version2.newPair(t)
	for number := range uint64(100) {
		p.deliver(p.client, wire.Restart{Number: number}.Append(nil, &p.server.session.Out))
	}
	testkit.WantEqual(t, "restarts turned away", p.client.Stats().Drops.Of(ReasonGap), 100-16)
}
