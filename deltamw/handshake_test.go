package deltamw

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
	"github.com/tickdelta/tickdelta/deltamw/codec/vcdiff"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

// renamed is a codec under another name.
type renamed struct {
	codec.Codec
	name string
}

func (r renamed) Name() string { return r.name }

func codecs(list ...codec.Codec) Config { return Config{Codecs: list} }

func TestAServerStaysSilentUntilAClientSaysHello(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newUnconnectedPair(t)
		p.play(time.Minute)
		testkit.WantEqual(t, "packets", p.server.Stats().SentPackets, 0)
		_, waits := p.server.Deadline()
		testkit.WantEqual(t, "it has a deadline", waits, false)

		p.client.Connect()
		p.run(5 * oneWay)
		p.wantCurrent()
	})
}

func TestTheHelloRepeatsUntilItIsAnsweredAndIsHarmlessTwice(t *testing.T) {
	testenv.NothingToRace(t)
	inBothVersions(t, func(t *testing.T, v version) {
		for seed := range uint64(50) {
			// Long names make a hello of many packets.
			var many []codec.Codec
			for i := range 10 {
				many = append(many, renamed{learned.New(), strings.Repeat("x", 60) + fmt.Sprint(i)})
			}
			p := v.newUnconnectedPair(t, Config{Codecs: many, Lanes: transport.Limits{Unreliable: 200}})
			p.reconnect(netsim.Config{Seed: seed, Delay: oneWay, Loss: 0.3, Duplicate: 0.5, Reorder: 0.3, ReorderDelay: 2 * time.Second})
			if p.client.Connect(); seed%2 == 0 {
				p.server.Connect()
			}
			p.play(time.Second)
			p.run(15 * time.Second)
			p.wantCurrent()
			for _, end := range p.ends() {
				connects := slices.DeleteFunc(end.events, func(ev Event) bool { return ev.Kind != EventConnected })
				if len(connects) != 1 || len(end.errs) > 0 {
					t.Fatalf("seed %d: %d sessions, errors %v", seed, len(connects), end.errs)
				}
			}
		}
	})
}

func TestTheSenderPicksItsFirstCodecThatTheReceiverLists(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		l, vc, raw := learned.New(), vcdiff.New(), codec.Raw()
		for _, c := range []struct {
			server, client Config
			down, up       string
		}{
			{codecs(vc, l), codecs(l, vc), "vcdiff", "learned"},
			{codecs(vc, l), Config{}, "learned", "learned"},
			{codecs(raw), Config{}, "raw", "raw"},
			{codecs(vc, raw), Config{}, "raw", "raw"},
			{Config{StreamCodecs: map[StreamID][]codec.Codec{world: {vc}}}, codecs(l, vc), "vcdiff", "vcdiff"},
		} {
			p := v.newPair(t, c.server, c.client)
			p.confirm(scene(1))
			p.confirm(scene(2))
			testkit.WantEqual(t, "the server's codec", p.server.session.Formats(uint16(world)).Out.Codec.Name(), c.down)
			testkit.WantEqual(t, "the client's codec", p.client.session.Formats(uint16(world)).Out.Codec.Name(), c.up)
		}
	})
}

func TestEndsThatCannotAgreeNameBothSides(t *testing.T) {
	p := version1.newUnconnectedPair(t, codecs(vcdiff.New()), Config{})
	p.client.Connect()
	p.settle()
	testkit.WantError(t, p.client.Err(), ErrIncompatible, `this end has the codecs ["learned"], the peer ["vcdiff"]`)
	testkit.WantError(t, p.server.Err(), ErrIncompatible, `this end has the codecs ["vcdiff"], the peer ["learned"]`)

	p = version1.newUnconnectedPair(t)
	p.answerHelloWith((&wire.Offer{MinVersion: 7, Version: 9}).Append(nil))
	testkit.WantError(t, p.client.Err(), ErrIncompatible, "1 to 1", "7 to 9")
}

// answerHelloWith has the client call, and answers it in place of the server.
func (p *pair) answerHelloWith(offer []byte) {
	p.client.Connect()
	call, err := p.messages(p.emit(p.client), wire.KindHello)[0].Hello()
	p.check(err)
	_ = p.client.Handle(wire.Hello{From: 77, Echo: call.From, Count: 1, Data: offer}.Append(nil), p.now)
}

func TestALaterVersionMayAddMessagesAndFields(t *testing.T) {
	p := version1.newUnconnectedPair(t)
	offer, err := wire.ParseOffer(p.server.catalog.Offer())
	p.check(err)
	offer.Version = wire.Version + 1
	p.answerHelloWith(append(offer.Append(nil), "more"...))
	testkit.WantEqual(t, "the version", p.client.Version(), 1)

	p = version1.newPair(t)
	p.confirm(scene(1))

	unknown := wire.AppendStamp(nil, &p.server.session.Out, 0x33, 1)
	p.deliver(p.client, append(unknown, p.next(scene(2))...))
	p.wantCurrent()
	testkit.WantEqual(t, "unknown messages", p.client.Stats().Drops.Of(ReasonUnknownKind), 1)
}

func TestAPeerThatIsNotTickdeltaIsNamed(t *testing.T) {
	p := version1.newUnconnectedPair(t)
	p.client.Connect()
	hello := p.emit(p.client)
	testkit.WantError(t, p.client.Handle(hello, p.now), ErrNotTickdelta, "echoes")
	testkit.WantError(t, p.client.Handle([]byte("HTTP/1.1 400 Bad Request\r\n\r\n"), p.now), ErrNotTickdelta)
	p.client.lose = loseAll
	p.run(10 * time.Second)
	testkit.WantError(t, p.client.Err(), ErrNotTickdelta)
	testkit.WantError(t, p.client.Err(), ErrClosed)
}

func TestAnUnansweredHelloEndsWithTheSilenceLimit(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newUnconnectedPair(t)
		p.client.lose = loseAll
		p.client.Connect()
		p.run(10 * time.Second)
		testkit.WantError(t, p.client.Err(), ErrPeerGone, "hello", "10s")
		testkit.WantBetween(t, "hellos", p.client.Stats().SentPackets, 10, 25)
	})
}

func TestCloseTellsThePeerAndFreesEverything(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newPair(t)
		p.send(events, 0, 5)
		p.play(time.Second)
		p.server.Close()
		p.server.Close()
		p.settle()
		testkit.WantError(t, p.client.Err(), ErrPeerClosed, "the game closed it")
		testkit.WantError(t, p.server.Publish(world, 0, nil), ErrClosed)
		testkit.WantError(t, p.server.Handle([]byte{1}, p.now), ErrClosed)
		testkit.WantError(t, p.server.Reattach(bothLanes, p.now), ErrClosed)
		for _, end := range p.ends() {
			testkit.WantEqual(t, "memory", end.Stats().Memory, 0)
			_, waits := end.Deadline()
			testkit.WantEqual(t, "it has a deadline", waits, false)
		}
	})
}

func TestANonsensicalConfigIsRefusedByName(t *testing.T) {
	for want, config := range map[string]Config{
		"Limits.Snapshot is -1":      {Limits: Limits{Snapshot: -1}},
		"Limits.Snapshot is 2147":    {Limits: Limits{Snapshot: math.MaxInt32}},
		"Limits.PendingRecords":      {Limits: Limits{PendingRecords: 100_000}},
		"Limits.Silence is 1ms":      {Limits: Limits{Silence: time.Millisecond}},
		"Limits.WaitingAge is -1s":   {Limits: Limits{WaitingAge: -time.Second}},
		"Limits.QueueBytes":          {Limits: Limits{QueueBytes: 32 << 20}},
		"three snapshots":            {Limits: Limits{Memory: 2 << 20}},
		"unreliable lane takes 20":   {Lanes: transport.Limits{Unreliable: 20}},
		"reliable lane takes -5":     {Lanes: transport.Limits{Reliable: -5}},
		"Codecs has nil at index 1":  codecs(learned.New(), nil),
		`lists "learned" twice`:      codecs(learned.New(), learned.New()),
		`a codec named ""`:           codecs(renamed{learned.New(), ""}),
		"StreamCodecs[4] has nil at": {StreamCodecs: map[StreamID][]codec.Codec{4: {nil}}},
	} {
		_, err := NewEndpoint(config)
		testkit.WantError(t, err, ErrConfig, want)
	}
}
