package soak

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"time"

	kcpgo "github.com/xtaci/kcp-go/v5"

	"github.com/tickdelta/tickdelta/adapters/kcp"
	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

// comeAndGo fills one seat with one client after another. One in five vanishes without a word.
func (m *match) comeAndGo(ctx context.Context, s *server, seat int) {
	rng := rand.New(rand.NewPCG(uint64(seat), 0))
	usual := min(*duration/4, 20*time.Second)
	for ctx.Err() == nil {
		network := netsim.Config{Seed: rng.Uint64(), Loss: 0.05, Delay: time.Duration(10+rng.IntN(60)) * time.Millisecond, Jitter: 10 * time.Millisecond}
		stay := usual/4 + time.Duration(rng.Int64N(int64(usual*3/2)))
		v := visit{kcp2k: seat%2 == 0, hasView: seat%4 < 2, vanishes: rng.IntN(5) == 0, network: network, stay: stay}
		if err := m.visit(ctx, s, v); err != nil && ctx.Err() == nil {
			m.t.Errorf("seat %d: %v", seat, err)
			return
		}
	}
}

type visit struct {
	kcp2k, hasView, vanishes bool
	network                  netsim.Config
	stay                     time.Duration
}

func (m *match) visit(ctx context.Context, s *server, v visit) error {
	ctx, cancel := context.WithTimeout(ctx, v.stay+patience)
	defer cancel()
	address := s.sessions.Addr()
	if v.kcp2k {
		address = s.kcp2k.Addr()
	}
	relay := testkit.Must(netsim.NewUDPRelay(address.String(), v.network))
	defer relay.Close()
	channel, err := v.dial(ctx, relay.Addr())
	if err != nil {
		return err
	}
	conn := testkit.Must(deltamw.Wrap(channel, config))
	defer conn.Close()

	name, states := strconv.FormatUint(m.names.Add(1), 10), &m.common
	if v.hasView {
		states = new(ledger)
	}
	m.views.Store(name, states)
	defer m.views.Delete(name)
	if err := conn.Send(nameStream, []byte(name)); err != nil {
		return err
	}
	for start, got := time.Now(), 0; time.Since(start) < v.stay || got < 10; got++ {
		message, err := conn.Receive(ctx)
		if err != nil {
			return err
		}
		m.checked.Add(1)
		if !states.has(message.Tick, message.Bytes) {
			m.t.Errorf("client %s: a mismatch at tick %d of stream %d", name, message.Tick, message.Stream)
		}
	}
	if refused := conn.Stats().Errors; refused > 0 {
		return fmt.Errorf("%d messages were refused as damaged", refused)
	}
	m.visits.Add(1)
	if v.vanishes {
		m.vanish.Add(1)
		return relay.Configure(netsim.Config{Loss: 1}, netsim.Config{Loss: 1})
	}
	return nil
}

func (v visit) dial(ctx context.Context, address net.Addr) (transport.Channel, error) {
	if v.kcp2k {
		return kcp.Dial(ctx, address.String(), kcp.Config{})
	}
	socket := testkit.Must(net.ListenPacket("udp", loopback))
	const ownsSocket = true
	session, err := kcpgo.NewConn4(rand.Uint32(), address, nil, dataShards, parityShards, ownsSocket, socket)
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	return wrapSession(session), nil
}
