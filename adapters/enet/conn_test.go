package enet_test

import (
	"bytes"
	"context"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tickdelta/tickdelta/adapters/enet"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
	"github.com/tickdelta/tickdelta/transport/transporttest"
)

func TestContract(t *testing.T) {
	cfg := enet.Config{IdleTimeout: patience}
	transporttest.Run(t, transporttest.Adapter{
		Listen: func(t *testing.T) transport.Listener { return listen(t, cfg) },
		Dial: func(t *testing.T, address string) transport.Channel {
			c, err := enet.Dial(patient(t), address, cfg)
			testkit.NoError(t, err)
			return c
		},
		Reliable: true, Unreliable: true,
	})
}

func TestS19ClosedAndAbandonedClientsAreReportedGoneAndFreed(t *testing.T) {
	cfg := enet.Config{IdleTimeout: 3 * time.Second}
	l := listen(t, cfg)
	before := goleak.IgnoreCurrent()

	closing := dial(t, l.Addr(), cfg)
	closed := accept(t, l)
	testkit.NoError(t, closing.Close())
	wantDisconnect(t, closed, 0)

	relay := newRelay(t, l.Addr().String(), netsim.Config{})
	vanishing := dial(t, relay.Addr(), cfg)
	abandoned := accept(t, l)
	testkit.NoError(t, relay.Close())
	for _, c := range []*enet.Conn{abandoned, vanishing} {
		if _, _, err := c.Receive(patient(t), nil); !errors.Is(err, enet.ErrTimeout) || !errors.Is(err, transport.ErrClosed) {
			t.Errorf("got %v, want a timeout", err)
		}
	}
	if s := l.Stats(); s.Peers != 0 {
		t.Errorf("the listener still has %d peers", s.Peers)
	}
	goleak.VerifyNone(t, before) // although only one of the four was closed
}

func TestS21TheUnreliableLaneNeverBecomesReliable(t *testing.T) {
	t.Parallel()
	program := buildLibenetPeer(t)
	for _, checksum := range []bool{false, true} {
		m, ctx := meet(t, program, "server", enet.Config{Checksum: checksum}, netsim.Config{}), patient(t)
		if err := m.Send(transport.Unreliable, make([]byte, 4096)); !errors.Is(err, transport.ErrTooLarge) {
			t.Errorf("a state of 4 KiB gives %v", err)
		}
		// An echo in one piece is still unsequenced, so libenet would not promote it either.
		state := payload(1, m.Limits().Unreliable)
		testkit.NoError(t, m.Send(transport.Unreliable, state))
		if got := receive(ctx, t, m.Conn); got.Channel != 1 || got.Delivery != enet.Unsequenced || !bytes.Equal(got.Data, state) {
			t.Errorf("the largest state came back %v on channel %d", got.Delivery, got.Channel)
		}
	}
}

func TestReceiveTakesEveryChannelAndSkipsEmptyPackets(t *testing.T) {
	l := listen(t, enet.Config{})
	client := dial(t, l.Addr(), enet.Config{Channels: 255})
	testkit.NoError(t, client.SendPacket(enet.Packet{Channel: 254}))
	testkit.NoError(t, client.SendPacket(enet.Packet{Channel: 254, Delivery: enet.Sequenced, Data: []byte("b")}))
	server := accept(t, l)
	if server.RemoteAddr().String() != client.LocalAddr().String() {
		t.Errorf("the client is at %v, and the server sees %v", client.LocalAddr(), server.RemoteAddr())
	}
	got, lane, err := server.Receive(patient(t), []byte("a"))
	if string(got) != "ab" || lane != transport.Unreliable || err != nil {
		t.Errorf("got %q, %v, %v", got, lane, err)
	}
}

func TestOneChannelCarriesBothLanesAndBadPacketsAreRefused(t *testing.T) {
	l := listen(t, enet.Config{Channels: 1})
	client := dial(t, l.Addr(), enet.Config{MaxPacket: 10})
	for _, c := range []struct {
		packet enet.Packet
		want   error
	}{
		{enet.Packet{Channel: 1}, transport.ErrNoLane},
		{enet.Packet{Delivery: 3}, transport.ErrNoLane},
		{enet.Packet{Data: make([]byte, 11)}, transport.ErrTooLarge},
	} {
		if err := client.SendPacket(c.packet); !errors.Is(err, c.want) {
			t.Errorf("%+v gives %v, want %v", c.packet, err, c.want)
		}
	}
	testkit.NoError(t, client.Send(transport.Unreliable, []byte("x")))
	if got := receive(patient(t), t, accept(t, l)); got.Channel != 0 || got.Delivery != enet.Unsequenced {
		t.Errorf("got %+v", got)
	}
}

func TestAFullListenerRefusesUntilASlotIsFree(t *testing.T) {
	for _, cfg := range []enet.Config{{MaxPeers: 1}, {MaxPeersPerHost: 1}} {
		l := listen(t, cfg)
		dial(t, l.Addr(), cfg)
		first := accept(t, l)
		_, err := enet.Dial(patient(t), l.Addr().String(), cfg)
		if _, refused := testkit.AsType[*enet.DisconnectError](err); !refused || l.Stats().Refused == 0 {
			t.Fatalf("got %v with %+v", err, l.Stats())
		}
		first.DisconnectNow(0)
		dial(t, l.Addr(), cfg)
	}
}

func TestDialGivesUpOnASilentServer(t *testing.T) {
	silent, err := net.ListenPacket("udp", "127.0.0.1:0")
	testkit.NoError(t, err)
	defer silent.Close()
	if _, err := enet.Dial(testkit.Lifetime(t), silent.LocalAddr().String(), enet.Config{IdleTimeout: 50 * time.Millisecond}); !errors.Is(err, enet.ErrTimeout) {
		t.Errorf("got %v, want a timeout", err)
	}
	ctx, cancel := context.WithTimeout(testkit.Lifetime(t), 50*time.Millisecond)
	defer cancel()
	if _, err := enet.Dial(ctx, silent.LocalAddr().String(), enet.Config{IdleTimeout: patience}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the context's error", err)
	}
}

func TestABadConfigIsRefusedByName(t *testing.T) {
	for name, cfg := range map[string]enet.Config{
		"Channels": {Channels: 256}, "MTU": {MTU: 575}, "IdleTimeout": {IdleTimeout: -1}, "MaxPeers": {MaxPeers: -1},
		"MaxPeersPerHost": {MaxPeersPerHost: -1}, "MaxPacket": {MaxPacket: 8<<20 + 1}, "MaxWaiting": {MaxWaiting: -1},
	} {
		if _, err := enet.Listen("127.0.0.1:0", cfg); err == nil || !strings.Contains(err.Error(), "Config."+name+" ") {
			t.Errorf("a bad %s gives %v", name, err)
		}
	}
}
