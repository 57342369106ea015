package session

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/internal/env/envtest"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

// party is one end of a handshake.
type party struct {
	*envtest.World
	handshake Handshake
	session   *Session
	opened    int
}

func newParty(t *testing.T, seed byte) *party {
	p := &party{World: envtest.New(t)}
	p.handshake = testkit.Must(NewHandshake(p.Env, p.Catalog(2, codec.Raw()), rand.NewChaCha8([32]byte{seed})))
	return p
}

// say returns the hellos of the next while, and the error that ended it.
func (p *party) say(d time.Duration) (hellos []wire.Hello, err error) {
	p.RunFor(d, func() {
		if err != nil {
			return
		}
		err = p.handshake.RunTimers(p.session)
		for _, frame := range envtest.Packet(2, p.handshake.Pack) {
			hellos = append(hellos, testkit.Must(frame.Hello()))
		}
	})
	return hellos, err
}

// tell passes what an end has to say now to another, and returns it.
func (p *party) tell(other *party) []wire.Hello {
	hellos := testkit.Must(p.say(0))
	other.hear(hellos)
	return hellos
}

func (p *party) hear(hellos []wire.Hello) {
	for _, hello := range hellos {
		if offer := testkit.Must(p.handshake.Handle(hello, p.session)); offer != nil {
			p.session = testkit.Must(p.handshake.Open(offer))
			p.opened++
		}
	}
}

// meet returns all that the client said.
func meet(client, server *party) []wire.Hello {
	client.handshake.Call()
	said := client.tell(server)
	server.tell(client)
	return append(said, client.tell(server)...)
}

func TestThreeHellosOpenASessionAndNoOldOneReplacesIt(t *testing.T) {
	server, dead, client := newParty(t, 1), newParty(t, 2), newParty(t, 3)
	old := meet(dead, server)
	server.tell(dead)
	repeated := meet(client, server)
	testkit.WantEqual(t, "sessions", server.opened, 2)
	testkit.WantEqual(t, "the keys", server.session.In, client.session.Out)

	for range 3 {
		server.hear(old)
		server.hear(repeated)
	}
	testkit.WantEqual(t, "sessions after the old hellos", server.opened, 2)
}

func TestACallBacksOffAndEndsWithTheSilenceLimit(t *testing.T) {
	for junk, want := range map[bool]error{false: report.ErrPeerGone, true: report.ErrNotTickdelta} {
		p := newParty(t, 1)
		testkit.WantEqual(t, "hellos before the call", len(testkit.Must(p.say(time.Minute))), 0)
		p.handshake.Call()
		if junk {
			p.handshake.NoteJunk()
		}
		testkit.WantBetween(t, "hellos", len(testkit.Must(p.say(p.Limits.Silence-1))), 5, 25)
		_, err := p.say(1)
		testkit.WantError(t, err, want, "10s")
	}
}

func TestASilentPeerIsAskedWhetherItHasRestarted(t *testing.T) {
	server, client := newParty(t, 1), newParty(t, 2)
	meet(client, server)
	client.session.NoteHeard()
	testkit.WantEqual(t, "hellos while a keep-alive may come", len(testkit.Must(client.say(1500*time.Millisecond))), 0)
	testkit.WantEqual(t, "the echo", testkit.Must(client.say(time.Second))[0].Echo, 0)
}

func TestAnOfferOfTooManyBytesIsRefused(t *testing.T) {
	p := newParty(t, 1)
	hello := wire.Hello{From: 5, Count: 3, Data: make([]byte, wire.MaxOffer/2+1)}
	p.hear([]wire.Hello{hello})
	hello.Index++
	_, err := p.handshake.Handle(hello, nil)
	testkit.WantError(t, err, wire.ErrMalformed, "offer")
}

func TestASourceOfIDsThatFailsIsNamed(t *testing.T) {
	w := envtest.New(t)
	_, err := NewHandshake(w.Env, w.Catalog(2, codec.Raw()), bytes.NewReader(nil))
	testkit.WantError(t, err, nil, "Config.Rand")
}
