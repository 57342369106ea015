package main

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/xtaci/kcp-go/v5"

	"github.com/tickdelta/tickdelta/transport/netsim"
)

func TestOldAndNewClientsPlayOnOnePort(t *testing.T) {
	const states = 45
	listener, err := kcp.ListenWithOptions("127.0.0.1:0", nil, 0, 0)
	if err != nil {
		t.Fatal(err)
	}
	var server, clients sync.WaitGroup
	server.Go(func() { serve(t.Context(), listener) })
	t.Cleanup(server.Wait)
	relay, err := netsim.NewUDPRelay(listener.Addr().String(), netsim.Config{Seed: 1, Loss: 0.05, Delay: 20 * time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	defer relay.Close()

	for i := range 4 {
		play, isNew := playOld, i%2 == 1
		if isNew {
			play = playNew
		}
		clients.Go(func() {
			s, err := dial(relay.Addr())
			if err != nil {
				t.Error(err)
				return
			}
			defer s.Close()
			var last uint32
			drawn, small, before := 0, 0, 0
			// playOld fails on tickdelta's message id, so it proves that none came.
			err = play(s, func(tick uint32, state []byte) bool {
				if tick <= last || !bytes.Equal(state, worldAt(tick)) {
					t.Errorf("client %d: tick %d is stale or wrong", i, tick)
				}
				last = tick
				if s.received-before < len(state)/2 {
					small++
				}
				drawn, before = drawn+1, s.received
				// However slow the handshake, a new client stays until it has had its deltas.
				return drawn < states || isNew && small < states && drawn < 20*states
			})
			if err != nil || isNew && small < states || !isNew && small > 0 {
				t.Errorf("client %d: %d of %d states came as deltas, %v", i, small, drawn, err)
			}
		})
	}
	clients.Wait()
}

func TestSessionThatNeverJoinsIsDropped(t *testing.T) {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	silent, err := kcp.NewConn4(1, socket.LocalAddr(), nil, 0, 0, true, socket)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	m := &match{joinTimeout: time.Millisecond}
	if err := m.host(ctx, newSession(silent)); err == nil || ctx.Err() != nil {
		t.Errorf("the session ended with %v, and the test's patience with %v", err, ctx.Err())
	}
}

func TestProgramReportsBothClients(t *testing.T) {
	var out strings.Builder
	if err := run(&out, 5); err != nil {
		t.Fatal(err)
	}
	var oldBytes, newBytes int
	if _, err := fmt.Sscanf(out.String(), "old client: 5 states in %d bytes\nnew client: 5 states in %d bytes\n", &oldBytes, &newBytes); err != nil || oldBytes == 0 || newBytes == 0 {
		t.Errorf("%q: %v", &out, err)
	}
}
