package enet_test

import (
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"net"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tickdelta/tickdelta/adapters/enet"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

// patience is far more than anything takes, even on an overloaded machine.
const patience = 2 * time.Minute

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func patient(tb testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(testkit.Lifetime(tb), patience)
	tb.Cleanup(cancel)
	return ctx
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func listen(tb testing.TB, cfg enet.Config) *enet.Listener {
	tb.Helper()
	l, err := enet.Listen("127.0.0.1:0", cfg)
	testkit.NoError(tb, err)
	tb.Cleanup(func() { l.Close() })
	return l
}

func dial(tb testing.TB, addr net.Addr, cfg enet.Config) *enet.Conn {
	tb.Helper()
	c, err := enet.Dial(patient(tb), addr.String(), cfg)
	testkit.NoError(tb, err)
	tb.Cleanup(func() { c.DisconnectNow(0) })
	return c
}

func accept(tb testing.TB, l *enet.Listener) *enet.Conn {
	tb.Helper()
	c, err := l.AcceptConn(patient(tb))
	testkit.NoError(tb, err)
	tb.Cleanup(func() { c.DisconnectNow(0) })
	return c
}

func newRelay(tb testing.TB, server string, network netsim.Config) *netsim.UDPRelay {
	tb.Helper()
	relay, err := netsim.NewUDPRelay(server, network)
	testkit.NoError(tb, err)
	tb.Cleanup(func() { relay.Close() })
	return relay
}

// send waits for room.
func send(ctx context.Context, c *enet.Conn, p enet.Packet) error {
	for {
		if err := c.SendPacket(p); !errors.Is(err, transport.ErrBusy) {
			return err
		}
		select {
		case <-c.Writable():
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func receive(ctx context.Context, tb testing.TB, c *enet.Conn) enet.Packet {
	tb.Helper()
	p, err := c.ReceivePacket(ctx, nil)
	testkit.NoError(tb, err)
	return p
}

func wantDisconnect(t *testing.T, c *enet.Conn, data uint32) {
	t.Helper()
	p, err := c.ReceivePacket(patient(t), nil)
	if d, ok := testkit.AsType[*enet.DisconnectError](err); !ok || d.Data != data || !errors.Is(err, transport.ErrClosed) {
		t.Fatalf("got %d bytes and error %v, want a disconnect with data %d", len(p.Data), err, data)
	}
}

// payload returns bytes that depend on number, and begin with it if they are four or more.
func payload(number, size int) []byte {
	data := binary.BigEndian.AppendUint32(make([]byte, 0, size+8), uint32(number))
	for random := rand.NewPCG(uint64(number), uint64(size)); len(data) < size; {
		data = binary.BigEndian.AppendUint64(data, random.Uint64())
	}
	return data[max(4-size, 0):][:size]
}

func numberOf(data []byte) int { return int(binary.BigEndian.Uint32(data)) }
