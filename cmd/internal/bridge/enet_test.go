package bridge_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/adapters/enet"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

// enetMatch connects a client to a server through a pair, and returns the two games' ends.
func enetMatch(t *testing.T, serverConfig, clientConfig enet.Config, o pairOptions) (p pair, serverEnd, clientEnd *enet.Conn) {
	listener := testkit.Must(enet.Listen(anyPort, serverConfig))
	t.Cleanup(func() { listener.Close() })
	p = startPair(t, "enet://"+listener.Addr().String(), o)
	clientEnd = testkit.Must(enet.Dial(deadline(t), p.addr(), clientConfig))
	t.Cleanup(func() { clientEnd.DisconnectNow(0) })
	return p, testkit.Must(listener.AcceptConn(deadline(t))), clientEnd
}

func sendPacket(t *testing.T, conn *enet.Conn, packet enet.Packet) {
	t.Helper()
	err := conn.SendPacket(packet)
	for ; errors.Is(err, transport.ErrBusy); err = conn.SendPacket(packet) {
		<-conn.Writable()
	}
	if err != nil {
		t.Fatal(err)
	}
}

func disconnectData(t *testing.T, err error) uint32 {
	t.Helper()
	left, ok := errors.AsType[*enet.DisconnectError](err)
	if !ok {
		t.Fatalf("the connection ended with %v, want a disconnect", err)
	}
	return left.Data
}

func TestENetChannelsFlagsAndDataArePassedOn(t *testing.T) {
	t.Parallel()
	_, serverEnd, clientEnd := enetMatch(t, enet.Config{Checksum: true}, enet.Config{Checksum: true, Channels: 7, ConnectData: 0xC0FFEE},
		pairOptions{both: []string{"--enet-checksum"}})
	if serverEnd.Channels() != 7 || serverEnd.ConnectData() != 0xC0FFEE {
		t.Errorf("the game saw %d channels and connect data %#x", serverEnd.Channels(), serverEnd.ConnectData())
	}
	for _, ends := range [][2]*enet.Conn{{serverEnd, clientEnd}, {clientEnd, serverEnd}} {
		for _, want := range []enet.Packet{
			{Channel: 6, Delivery: enet.Reliable, Data: bytes.Repeat([]byte("large"), 9000)},
			{Channel: 6, Delivery: enet.Sequenced, Data: []byte("sequenced")},
			{Channel: 2, Delivery: enet.Unsequenced, Data: []byte("unsequenced")},
			{Channel: 0, Delivery: enet.Reliable},
		} {
			sendPacket(t, ends[0], want)
			got := testkit.Must(ends[1].ReceivePacket(deadline(t), nil))
			if got.Channel != want.Channel || got.Delivery != want.Delivery || !bytes.Equal(got.Data, want.Data) {
				t.Errorf("a %v packet of channel %d came as %v on %d, with %d bytes", want.Delivery, want.Channel, got.Delivery, got.Channel, len(got.Data))
			}
		}
	}
	_ = clientEnd.Disconnect(deadline(t), 42)
	if _, err := serverEnd.ReceivePacket(deadline(t), nil); disconnectData(t, err) != 42 {
		t.Error(err)
	}
}

func TestENetOrderHoldsAtTwentyPercentLoss(t *testing.T) {
	t.Parallel()
	const count, channels = 500, 2
	p, serverEnd, clientEnd := enetMatch(t, enet.Config{}, enet.Config{Channels: channels}, pairOptions{})
	p.worsen(t)
	r := rand.New(rand.NewPCG(9, 10))
	kinds := [][]byte{noise(r, 30), noise(r, 300), noise(r, 900)}
	var sent []enet.Packet
	for i := range count {
		data := append(binary.BigEndian.AppendUint32(nil, uint32(i)), drift(r, kinds[r.IntN(len(kinds))])...)
		sent = append(sent, enet.Packet{Channel: uint8(r.IntN(channels)), Delivery: enet.Delivery(r.IntN(2)), Data: data})
		sendPacket(t, serverEnd, sent[i])
		time.Sleep(time.Millisecond)
	}
	_ = serverEnd.DisconnectLater(deadline(t), 7)

	arrived, next := map[int]bool{}, [channels]int{}
	for ctx := deadline(t); ; {
		got, err := clientEnd.ReceivePacket(ctx, nil)
		if err != nil {
			if disconnectData(t, err) != 7 {
				t.Error(err)
			}
			break
		}
		i := int(binary.BigEndian.Uint32(got.Data))
		if want := sent[i]; i < next[got.Channel] || got.Channel != want.Channel || got.Delivery != want.Delivery || !bytes.Equal(got.Data, want.Data) {
			t.Fatalf("packet %d is changed, or follows packet %d of its channel", i, next[got.Channel]-1)
		}
		arrived[i] = true
		next[got.Channel] = i + 1
	}
	for i, packet := range sent {
		if packet.Delivery == enet.Reliable && !arrived[i] {
			t.Fatalf("reliable packet %d is lost", i)
		}
	}
}

func TestAPacketForAChannelThatTheGameDidNotGrantIsCounted(t *testing.T) {
	t.Parallel()
	p, serverEnd, clientEnd := enetMatch(t, enet.Config{Channels: 1}, enet.Config{Channels: 2}, pairOptions{server: []string{"--admin=" + anyPort}})
	sendPacket(t, clientEnd, enet.Packet{Channel: 1, Data: []byte("nowhere")})
	sendPacket(t, clientEnd, enet.Packet{Data: []byte("here")})
	if got := testkit.Must(serverEnd.ReceivePacket(deadline(t), nil)); string(got.Data) != "here" {
		t.Errorf("the game got %q", got.Data)
	}
	testkit.Eventually(t, "the drop to be counted", func() bool {
		return metric(t, p.server.AdminAddr(), `tickdelta_bridge_dropped_messages_total{cause="undeliverable"}`) == 1
	})
}

func TestAGameThatPausesStillGetsItsLastPacket(t *testing.T) {
	t.Parallel()
	listener := testkit.Must(enet.Listen(anyPort, enet.Config{}))
	defer listener.Close()
	p := startPair(t, "enet://"+listener.Addr().String(), pairOptions{})
	pause := testkit.Must(netsim.NewUDPRelay(p.addr(), netsim.Config{}))
	defer pause.Close()
	clientEnd := testkit.Must(enet.Dial(deadline(t), pause.Addr().String(), enet.Config{IdleTimeout: patience}))
	defer clientEnd.DisconnectNow(0)
	serverEnd := testkit.Must(listener.AcceptConn(deadline(t)))
	_ = pause.Configure(netsim.Config{Loss: 1}, netsim.Config{Loss: 1})
	sendPacket(t, serverEnd, enet.Packet{Delivery: enet.Reliable, Data: []byte("kicked")})
	_ = serverEnd.DisconnectLater(deadline(t), 9)
	p.server.log.await(t, "player left")
	time.Sleep(3 * time.Second)
	_ = pause.Configure(netsim.Config{}, netsim.Config{})
	if got, err := clientEnd.ReceivePacket(deadline(t), nil); err != nil || string(got.Data) != "kicked" {
		t.Fatalf("the game got %q, %v", got.Data, err)
	}
	if _, err := clientEnd.ReceivePacket(deadline(t), nil); disconnectData(t, err) != 9 {
		t.Error(err)
	}
}
