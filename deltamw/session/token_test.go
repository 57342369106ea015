package session

import (
	"bytes"
	"encoding/hex"
	"testing"

	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
)

func TestAWrongOrUsedTokenIsRefusedAndHarmsNobody(t *testing.T) {
	n, listener := serve(t, bothLanes, steady)
	server, client := n.join(t, listener, steady)
	var used token
	listener.roster.mu.Lock()
	for _, seat := range listener.roster.tokens {
		used = seat.current
	}
	listener.roster.mu.Unlock()
	n.cut(false)
	testkit.NoError(t, client.Send(1, []byte("back")))
	wantMessage(t, server, "back")

	for _, proof := range []token{used, {1}} {
		channel, reply := n.greet(t, greeting{version: version, tag: tag{7}, token: proof})
		if reply.kind != kindRefused || reply.token != (token{}) {
			t.Errorf("the answer to %x is %+v", proof, reply)
		}
		_, _, err := channel.Receive(testkit.Context(t), nil)
		testkit.WantError(t, err, transport.ErrClosed)
	}
	testkit.NoError(t, server.Send(1, []byte("unharmed")))
	wantMessage(t, client, "unharmed")
	if stats := listener.Stats(); stats.Refused != 2 || stats.Resumed != 1 || stats.Sessions != 1 {
		t.Errorf("stats are %+v", stats)
	}
}

func TestATokenHoldsUntilTheClientIsKnownToHaveTheNext(t *testing.T) {
	r := newRoster(1)
	seat := r.add(token{1}, token{2})
	offer := func(proof, spare, want byte) {
		t.Helper()
		if got, _ := r.offer(token{proof}, token{spare}); got != (token{want}) {
			t.Fatalf("token %d was answered with %d, want %d", proof, got[0], want)
		}
	}
	offer(1, 10, 2)
	offer(1, 11, 2) // the answer was lost
	offer(2, 3, 3)  // the client's first packet was lost
	offer(1, 12, 0)
	if r.confirm(token{2}, token{13}) != nil || r.confirm(token{3}, token{4}) != seat || r.confirm(token{3}, token{14}) != nil {
		t.Fatal("only the first link with the latest token may have the seat")
	}
	offer(2, 15, 0)
	r.remove(seat)
	if len(r.tokens) != 0 || r.size() != 0 {
		t.Errorf("%d tokens outlive their seat", len(r.tokens))
	}
}

func TestStrangersAreTurnedAway(t *testing.T) {
	n, listener := serve(t, bothLanes, steady)
	if _, reply := n.greet(t, greeting{version: 2}); reply.kind != kindVersion {
		t.Errorf("a later version is answered with %+v", reply)
	}
	whole := greeting{version: version}.bytes()
	for size := 1; size < len(whole); size++ {
		channel := testkit.Must(n.dial(testkit.Context(t)))
		testkit.NoError(t, channel.Send(transport.Reliable, whole[:size]))
		_, _, err := channel.Receive(testkit.Context(t), nil)
		testkit.WantError(t, err, transport.ErrClosed)
	}
	if stats := listener.Stats(); stats.Strangers != uint64(len(whole)) || stats.Opened != 0 {
		t.Errorf("stats are %+v", stats)
	}
}

// These are the examples of docs/spec/session-format.md.
func TestTheFormatIsFixed(t *testing.T) {
	first := tag{1, 2, 3, 4, 5, 6, 7, 8}
	secret := token(bytes.Repeat([]byte{0xaa}, len(token{})))
	wantBytes := func(got []byte, want string) {
		if hex.EncodeToString(got) != want {
			t.Errorf("got %x, want %s", got, want)
		}
	}
	wantBytes(greeting{version: version, tag: first}.bytes(), "f79c7464736573010102030405060708000000000000000000000000000000003e11178a")
	wantBytes(answer{tag: first, kind: kindWelcome, token: secret}.bytes(), "010203040506070800aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab3c57f4c")
	wantBytes(first.message(kindProbe), "010203040506070804")
	wantBytes(first.message(kindAlive), "010203040506070805")
}

func FuzzParsersTakeOnlyWhatTheyWouldWrite(f *testing.F) {
	f.Add(greeting{version: version}.bytes())
	f.Add(answer{}.bytes())
	f.Fuzz(func(t *testing.T, message []byte) {
		if hello, ok := parseGreeting(message); ok && len(message) == greetingSize && !bytes.Equal(hello.bytes(), message) {
			t.Errorf("the greeting %x is read as %+v", message, hello)
		}
		if reply, ok := parseAnswer(message); ok && !bytes.Equal(reply.bytes(), message) {
			t.Errorf("the answer %x is read as %+v", message, reply)
		}
	})
}
