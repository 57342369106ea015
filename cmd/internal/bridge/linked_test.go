package bridge_test

import (
	"bytes"
	"context"
	"encoding/json"
	"net"
	"testing"

	"github.com/tickdelta/tickdelta/adapters/enet"
	"github.com/tickdelta/tickdelta/adapters/kcp"
	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
)

// These tests are a client written from docs/spec/bridge-protocol.md, with the public packages alone.

type welcome struct {
	Refused, Secret, Game string
	Headers               bool
}

func greet(t *testing.T, server net.Addr, hello string) (transport.Channel, welcome) {
	t.Helper()
	ctx := deadline(t)
	channel := testkit.Must(kcp.Dial(ctx, server.String(), kcp.Config{}))
	t.Cleanup(func() { channel.Close() })
	err := channel.Send(transport.Reliable, []byte(hello))
	var answer []byte
	for lane := transport.Unreliable; err == nil && lane != transport.Reliable; {
		answer, lane, err = channel.Receive(ctx, nil)
	}
	var w welcome
	if err != nil || json.Unmarshal(answer, &w) != nil || w.Refused != "" {
		t.Fatalf("the server answered %q, %v", answer, err)
	}
	return channel, w
}

func wrap(t *testing.T, channel transport.Channel) *deltamw.Conn {
	conn := testkit.Must(deltamw.Wrap(channel, deltamw.Config{}))
	t.Cleanup(func() { conn.Close() })
	return conn
}

func wantMessage(ctx context.Context, t *testing.T, conn *deltamw.Conn, delivery deltamw.Delivery, want string) deltamw.Message {
	t.Helper()
	got, err := conn.Receive(ctx)
	if err != nil || got.Delivery != delivery || !bytes.Equal(got.Bytes, []byte(want)) {
		t.Fatalf("got %q as %v, %v; want %q as %v", got.Bytes, got.Delivery, err, want, delivery)
	}
	return got
}

func TestALinkedClientPlaysAndReattaches(t *testing.T) {
	t.Parallel()
	game, _ := udpEcho(t)
	s := startServer(t, game, "--snapshots=prefix=53,codec=zstd")
	channel, w := greet(t, s.Addr(), `{"bridge":1}`)
	if w.Game != "udp" || w.Headers || len(w.Secret) < 26 {
		t.Errorf("the welcome is %+v", w)
	}
	conn := wrap(t, channel)
	ctx := deadline(t)
	_ = conn.Post(16, 0, []byte("input"))
	wantMessage(ctx, t, conn, deltamw.Arrival, "input")

	channel, _ = greet(t, s.Addr(), `{"bridge":1,"resume":"`+w.Secret+`"}`)
	if err := conn.Reattach(channel); err != nil {
		t.Fatal(err)
	}
	s.log.await(t, "re-attached")
	_ = conn.Post(16, 0, []byte("State"))
	if got := wantMessage(ctx, t, conn, deltamw.Latest, "State"); got.Stream != 40 || got.Tick != 1 {
		t.Errorf("the first snapshot has stream %d and tick %d", got.Stream, got.Tick)
	}
	conn.Close()
	s.log.await(t, "INFO", "player left")
}

func TestALinkedClientSpeaksToAnENetGame(t *testing.T) {
	t.Parallel()
	listener := testkit.Must(enet.Listen(anyPort, enet.Config{}))
	defer listener.Close()
	s := startServer(t, "enet://"+listener.Addr().String(), "--snapshots=channel=1,prefix=53")
	channel, w := greet(t, s.Addr(), `{"bridge":1,"game":"enet","channels":3,"data":99}`)
	conn := wrap(t, channel)
	ctx := deadline(t)
	game := testkit.Must(listener.AcceptConn(ctx))
	if !w.Headers || game.Channels() != 3 || game.ConnectData() != 99 {
		t.Errorf("the welcome is %+v, and the game saw %d channels and data %d", w, game.Channels(), game.ConnectData())
	}
	_ = conn.Send(1, []byte("\x02\x00join"))
	if got := testkit.Must(game.ReceivePacket(ctx, nil)); got.Channel != 2 || got.Delivery != enet.Reliable || string(got.Data) != "join" {
		t.Errorf("the game got %+v", got)
	}
	for _, c := range []struct {
		packet   enet.Packet
		delivery deltamw.Delivery
		want     string
	}{
		{enet.Packet{Channel: 1, Delivery: enet.Reliable, Data: []byte("a")}, deltamw.Every, "\x01\x00a"},
		{enet.Packet{Channel: 1, Delivery: enet.Sequenced, Data: []byte("b")}, deltamw.Arrival, "\x01\x01\x01\x01b"},
		{enet.Packet{Channel: 1, Delivery: enet.Unsequenced, Data: []byte("c")}, deltamw.Arrival, "\x01\x02c"},
		{enet.Packet{Channel: 1, Delivery: enet.Reliable, Data: []byte("S")}, deltamw.Latest, "\x01\x00\x01\x02S"},
		{enet.Packet{Channel: 1, Delivery: enet.Reliable, Data: []byte("d")}, deltamw.Every, "\x01\x04\x00\x01d"},
	} {
		sendPacket(t, game, c.packet)
		wantMessage(ctx, t, conn, c.delivery, c.want)
	}
	_ = game.Disconnect(ctx, 5)
	wantMessage(ctx, t, conn, deltamw.Every, `{"type":"close","data":5,"reason":"the game disconnected with data 5"}`)
}

func TestAMalformedHeaderEndsOnlyThatSession(t *testing.T) {
	t.Parallel()
	s := startServer(t, tcpGame(t, echo), append([]string{"--snapshots=prefix=53"}, framingFlags...)...)
	other := dial(t, "tcp", startClient(t, "tcp", s.url).Addr())
	channel, _ := greet(t, s.Addr(), `{"bridge":1}`)
	_ = wrap(t, channel).Send(1, []byte{0})
	s.log.await(t, "WARN", "player left", "malformed tunnel message")
	wantEcho(t, other, framed(1, []byte("undisturbed")))
}

func TestAClientCannotSendARulesSnapshots(t *testing.T) {
	t.Parallel()
	game, _ := udpEcho(t)
	s := startServer(t, game, "--snapshots=prefix=53")
	for stream, want := range map[deltamw.StreamID]string{40: "on stream 40", 41: "on stream 41"} {
		channel, _ := greet(t, s.Addr(), `{"bridge":1}`)
		_ = wrap(t, channel).Publish(stream, 1, []byte("State"))
		s.log.await(t, "WARN", "player left", "only the server sends "+want)
	}
}
