//go:build unix

package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	kcpgo "github.com/xtaci/kcp-go/v5"

	"github.com/tickdelta/tickdelta/adapters/enet"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
)

type starter func(*testing.T, ...string) child

// inBothRoles runs a test with the first release as the server, and then as the client.
func inBothRoles(t *testing.T, test func(t *testing.T, startServer, startClient starter)) {
	first := os.Getenv("FIRST_BRIDGE")
	if first == "" {
		testenv.Missing(t, "FIRST_BRIDGE names no bridge of the first release")
	}
	startFirst := func(t *testing.T, args ...string) child {
		return startProgram(t, exec.Command(first, append(args, "--log-format=json")...))
	}
	t.Run("the first release serves", func(t *testing.T) { test(t, startFirst, start) })
	t.Run("the first release calls", func(t *testing.T) { test(t, start, startFirst) })
}

func TestTheFirstReleasePairsAtEitherEnd(t *testing.T) {
	t.Parallel()
	inBothRoles(t, func(t *testing.T, startServer, startClient starter) {
		for scheme, game := range map[string]string{"tcp": echoGame(t), "udp": echoDatagrams(t)} {
			server := startServer(t, "server", "--listen=kcp2k://127.0.0.1:0", game)
			conn := startClient(t, "client", "--listen="+scheme+"://127.0.0.1:0", "--server="+server.url).join()
			// Enough for a new bridge to find that coding gains nothing.
			for range 200 {
				wantEcho(t, conn)
			}
		}
	})
}

// echoer is a game whose server repeats each message.
type echoer struct {
	serve func(*testing.T) (flag string)
	// join returns a function that sends a message and returns the answer.
	join   func(t *testing.T, address string) func([]byte) []byte
	framed bool
}

var echoers = map[string]echoer{
	"udp":  {serve: echoDatagrams, join: joinSocket("udp")},
	"tcp":  {serve: echoGame, join: joinSocket("tcp"), framed: true},
	"kcp":  {serve: echoKCP, join: joinKCP, framed: true},
	"enet": {serve: echoENet, join: joinENet},
}

func TestEachGamePlaysWithTheFirstReleaseOverEachLink(t *testing.T) {
	t.Parallel()
	inBothRoles(t, func(t *testing.T, startServer, startClient starter) {
		for scheme, game := range echoers {
			for _, link := range []string{"kcp2k", "quic"} {
				t.Run(scheme+" over "+link, func(t *testing.T) {
					flags := []string{"server", "--listen=" + link + "://127.0.0.1:0", game.serve(t)}
					for kind, codec := range ruleCodecs {
						flags = append(flags, fmt.Sprintf("--snapshots=offset=2,prefix=%02x,codec=%s", kind, codec))
					}
					if game.framed {
						flags = append(flags, "--length-width=2")
					}
					server := startServer(t, flags...)
					flags = []string{"client", "--listen=" + scheme + "://127.0.0.1:0", "--server=" + server.url}
					if link == "quic" {
						flags = append(flags, "--pin="+server.pin)
					}
					_, address, _ := strings.Cut(startClient(t, flags...).url, "://")
					playChangingStates(t, game.join(t, address))
				})
			}
		}
	})
}

// ruleCodecs has the codec of each kind of snapshot. One more kind has no rule.
var ruleCodecs = []string{"learned", "vcdiff", "zstd"}

// playChangingStates sends messages of a length, a kind and a state that differs a little from the last.
func playChangingStates(t *testing.T, echo func([]byte) []byte) {
	message := testkit.Pattern(600)
	binary.BigEndian.PutUint16(message, uint16(len(message)-2))
	for tick := range 40 {
		message[2] = byte(tick % (len(ruleCodecs) + 1))
		message[3+7*tick]++
		if !bytes.Equal(echo(message), message) {
			t.Fatalf("message %d came back with other bytes", tick)
		}
	}
}

func joinSocket(network string) func(*testing.T, string) func([]byte) []byte {
	return func(t *testing.T, address string) func([]byte) []byte {
		return echoOn(t, testkit.Must(net.Dial(network, address)))
	}
}

func joinKCP(t *testing.T, address string) func([]byte) []byte {
	session := testkit.Must(kcpgo.DialWithOptions(address, nil, 0, 0))
	session.SetNoDelay(1, 10, 2, 1)
	return echoOn(t, session)
}

func echoOn(t *testing.T, conn net.Conn) func([]byte) []byte {
	testkit.NoError(t, testkit.Own(t, conn).SetDeadline(time.Now().Add(patience)))
	return func(message []byte) []byte {
		answer := make([]byte, testkit.Must(conn.Write(message)))
		_, err := io.ReadFull(conn, answer)
		testkit.NoError(t, err)
		return answer
	}
}

func joinENet(t *testing.T, address string) func([]byte) []byte {
	conn := testkit.Own(t, testkit.Must(enet.Dial(testkit.Context(t), address, enet.Config{})))
	return func(message []byte) []byte {
		testkit.NoError(t, conn.Send(transport.Reliable, message))
		answer, _, err := conn.Receive(testkit.Context(t), nil)
		testkit.NoError(t, err)
		return answer
	}
}

func echoDatagrams(t *testing.T) string {
	socket := testkit.Own(t, testkit.Must(net.ListenPacket("udp", "127.0.0.1:0")))
	go func() {
		buf := make([]byte, 1500)
		for n, from, err := socket.ReadFrom(buf); err == nil; n, from, err = socket.ReadFrom(buf) {
			_, _ = socket.WriteTo(buf[:n], from)
		}
	}()
	return "--game=udp://" + socket.LocalAddr().String()
}

func echoKCP(t *testing.T) string {
	listener := testkit.Own(t, testkit.Must(kcpgo.ListenWithOptions("127.0.0.1:0", nil, 0, 0)))
	go func() {
		if session, err := listener.AcceptKCP(); err == nil {
			session.SetNoDelay(1, 10, 2, 1)
			_, _ = io.Copy(session, session)
			session.Close()
		}
	}()
	return "--game=kcp://" + listener.Addr().String()
}

func echoENet(t *testing.T) string {
	listener := testkit.Own(t, testkit.Must(enet.Listen("127.0.0.1:0", enet.Config{})))
	go func() {
		player, err := listener.Accept(t.Context())
		for err == nil {
			var message []byte
			if message, _, err = player.Receive(t.Context(), nil); err == nil {
				err = player.Send(transport.Reliable, message)
			}
		}
	}()
	return "--game=enet://" + listener.Addr().String()
}
