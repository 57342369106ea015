package udpsock

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/internal/waitgroup"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// serve returns the address of a socket that gives each datagram to handle.
func serve(t *testing.T, limit int, handle func(Path, []byte)) string {
	socket := testkit.Must(Listen("127.0.0.1:0"))
	var reader waitgroup.Group
	reader.Go(func() {
		socket.Serve(limit, func(from Route, datagram []byte) { handle(Path{socket, from}, datagram) })
	})
	t.Cleanup(func() {
		socket.Close()
		reader.Wait()
	})
	return socket.LocalAddr().String()
}

func echo(peer Path, datagram []byte) { _ = peer.Send(datagram) }

func ignore(Path, []byte) {}

// refusing returns an address that answers with "port unreachable". Its socket
// is connected elsewhere, and keeps any other program from taking the port.
func refusing(t *testing.T) string {
	return testkit.Own(t, testkit.Must(net.Dial("udp", serve(t, 1, ignore)))).LocalAddr().String()
}

func TestAClientFindsTheAddressThatAnswers(t *testing.T) {
	for name, before := range map[string][]string{
		"alone":              nil,
		"after a silent one": {serve(t, 100, ignore)},
		"after a refusal":    {refusing(t)},
		"after many of both": {serve(t, 100, ignore), refusing(t), refusing(t), serve(t, 100, ignore)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := serve(t, 100, echo)
			client := testkit.Must(dial(testkit.Context(t), append(before, server)))
			defer client.Close()
			defer context.AfterFunc(testkit.Context(t), client.Close)()
			testkit.NoError(t, client.Send([]byte("once")))
			buf := make([]byte, 100)
			n, err := client.Read(buf)
			if err != nil || string(buf[:n]) != "once" || client.RemoteAddr().String() != server {
				t.Errorf("got %q and %v from %v", buf[:n], err, client.RemoteAddr())
			}
		})
	}
}

func TestCloseEndsAReadDuringTheTrial(t *testing.T) {
	client := testkit.Must(dial(testkit.Context(t), []string{serve(t, 1, ignore), serve(t, 1, ignore)}))
	go client.Close()
	_, err := client.Read(make([]byte, 1))
	testkit.WantError(t, err, net.ErrClosed)
}

func TestServeKeepsTheOrderOfABurstAndCutsWhatIsTooLarge(t *testing.T) {
	const burst, limit = 150, 100
	sizes := make(chan int, burst)
	address := serve(t, limit, func(_ Path, datagram []byte) { sizes <- len(datagram) })
	conn := testkit.Own(t, testkit.Must(net.Dial("udp", address)))
	for size := range burst {
		testkit.Must(conn.Write(make([]byte, size)))
	}
	for size := range burst {
		if got := <-sizes; got != min(size, limit+1) {
			t.Fatalf("%d bytes came as %d", size, got)
		}
	}
}

func TestRaceKeepsOneSuccessAndDiscardsTheOthers(t *testing.T) {
	var discarded atomic.Value
	attempt := func(ctx context.Context, address string) (string, error) {
		switch address {
		case "fails":
			return "", errors.New("refused")
		case "late":
			<-ctx.Done()
		}
		return address, nil
	}
	got, err := race(testkit.Context(t), []string{"late", "fails", "good"}, attempt, func(late string) { discarded.Store(late) })
	if got != "good" || err != nil || discarded.Load() != "late" {
		t.Errorf("got %q and %v, and discarded %v", got, err, discarded.Load())
	}
}

func TestRacePrefersTheServersErrorToALocalOne(t *testing.T) {
	full := errors.New("the server is full")
	attempt := func(_ context.Context, address string) (int, error) {
		if address == "no route" {
			return 0, &net.OpError{Op: "dial", Err: errors.New(address)}
		}
		return 0, full
	}
	_, err := race(testkit.Context(t), []string{"no route", "full"}, attempt, nil)
	testkit.WantError(t, err, full)
}

func TestTheFamiliesTakeTurns(t *testing.T) {
	var ips []net.IPAddr
	for _, ip := range []string{"2001:db8::1", "2001:db8::2", "2001:db8::1", "2001:db8::3", "192.0.2.1"} {
		ips = append(ips, net.IPAddr{IP: net.ParseIP(ip)})
	}
	var got []string
	for _, ip := range alternate(ips) {
		got = append(got, ip.String())
	}
	if want := []string{"2001:db8::1", "192.0.2.1", "2001:db8::2", "2001:db8::3"}; !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
