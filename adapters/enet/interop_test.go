package enet_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/adapters/enet"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/internal/waitgroup"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

var badNetwork = netsim.Config{Seed: 1, Loss: 0.1, Reorder: 0.1, ReorderDelay: 3 * time.Millisecond, Duplicate: 0.02}

func TestLibenet(t *testing.T) {
	t.Parallel()
	interoperate(t, buildLibenetPeer(t))
}

func TestENetCSharp(t *testing.T) {
	t.Parallel()
	interoperate(t, buildCSharpPeer(t))
}

// The cases spend their time waiting for retransmissions, so they all run at
// once, whatever the number of processors.
func interoperate(t *testing.T, program string) {
	cases := map[string]func(*testing.T, meeting){
		"reliable sizes":            reliableSizes,
		"sequence numbers wrap":     sequenceNumbersWrap,
		"unreliable kinds":          unreliableKinds,
		"bandwidth and throttle":    bandwidthAndThrottle,
		"we disconnect":             weDisconnect,
		"we disconnect later":       weDisconnectLater,
		"we disconnect now":         weDisconnectNow,
		"libenet disconnects":       libenetDisconnects,
		"libenet disconnects later": libenetDisconnectsLater,
		"libenet disconnects now":   libenetDisconnectsNow,
	}
	var all waitgroup.Group
	for name, run := range cases {
		for _, role := range libenetRoles {
			for _, checksum := range []bool{false, true} {
				all.Go(func() {
					t.Run(fmt.Sprintf("%s/%s/checksum=%v", name, role, checksum), func(t *testing.T) {
						run(t, meet(t, program, role, enet.Config{Checksum: checksum}, badNetwork))
					})
				})
			}
		}
	}
	all.Wait()
}

// echoReliably sends count packets, at most ahead of them before their echoes.
func echoReliably(t *testing.T, m meeting, count, ahead int, packet func(i int) enet.Packet) {
	ctx := patient(t)
	var pending [libenetChannels][]int
	for sent, echoed := 0, 0; echoed < count; echoed++ {
		for ; sent < min(count, echoed+ahead); sent++ {
			p := packet(sent)
			testkit.NoError(t, send(ctx, m.Conn, p))
			pending[p.Channel] = append(pending[p.Channel], sent)
		}
		got := receive(ctx, t, m.Conn)
		queue := &pending[got.Channel]
		if len(*queue) == 0 {
			t.Fatalf("a packet too many on channel %d", got.Channel)
		}
		if want := packet((*queue)[0]); got.Delivery != enet.Reliable || !bytes.Equal(got.Data, want.Data) {
			t.Fatalf("packet %d of %d bytes came back as %d other %v bytes", (*queue)[0], len(want.Data), len(got.Data), got.Delivery)
		}
		*queue = (*queue)[1:]
	}
	order(t, m.Conn, "disconnect 1")
	wantDisconnect(t, m.Conn, 1) // and no copy before it
}

func reliableSizes(t *testing.T, m meeting) {
	sizes := []int{0, 1, 2, 255, 2 * 1196, 2 * 1200, 2*1200 + 1, 60_000, 65_536, 1 << 20, 0}
	for size := 1190; size <= 1220; size++ { // around the point where each side fragments
		sizes = append(sizes, size)
	}
	echoReliably(t, m, len(sizes), 4, func(i int) enet.Packet {
		return enet.Packet{Channel: uint8(i % orderChannel), Data: payload(i, sizes[i])}
	})
}

func sequenceNumbersWrap(t *testing.T, m meeting) {
	echoReliably(t, m, 66_000, 4000, func(i int) enet.Packet {
		if i == 65_530 { // its fragments straddle the wrap
			return enet.Packet{Data: payload(i, 15_000)}
		}
		return enet.Packet{Data: payload(i, 4)}
	})
}

func unreliableKinds(t *testing.T, m meeting) {
	kinds := []struct {
		sent, echoed enet.Delivery
		size         int
	}{
		{enet.Sequenced, enet.Sequenced, 4},
		{enet.Sequenced, enet.Sequenced, 1180},
		{enet.Sequenced, enet.Sequenced, 4000},
		{enet.Unsequenced, enet.Unsequenced, 4},
		{enet.Unsequenced, enet.Unsequenced, 1180},
		{enet.Unsequenced, enet.Sequenced, 3000},
		{enet.Reliable, enet.Reliable, 4},
	}
	ctx, echoes, seen, newest := patient(t), make([]int, len(kinds)), map[int]bool{}, -1
	// Each round ends with a reliable packet on the same channel, so there is always an echo to wait for.
	for number, complete := 0, 0; complete < len(kinds); {
		for _, kind := range kinds {
			testkit.NoError(t, send(ctx, m.Conn, enet.Packet{Channel: 2, Delivery: kind.sent, Data: payload(number, kind.size)}))
			number++
		}
		for !seen[number-1] {
			got := receive(ctx, t, m.Conn)
			n := numberOf(got.Data)
			kind := kinds[n%len(kinds)]
			if seen[n] || got.Channel != 2 || got.Delivery != kind.echoed || !bytes.Equal(got.Data, payload(n, kind.size)) {
				t.Fatalf("packet %d (%+v) came as %d %v bytes on channel %d; seen before: %v", n, kind, len(got.Data), got.Delivery, got.Channel, seen[n])
			}
			if got.Delivery != enet.Unsequenced {
				if n < newest {
					t.Fatalf("packet %d came after %d", n, newest)
				}
				newest = n
			}
			seen[n] = true
			if echoes[n%len(kinds)]++; echoes[n%len(kinds)] == 3 {
				complete++
			}
		}
	}
}

func bandwidthAndThrottle(t *testing.T, m meeting) {
	m.LimitBandwidth(500_000)
	eventually(t, "libenet has our limit, and its throttle is off", func() bool {
		var bandwidth, deceleration int
		order(t, m.Conn, "report")
		m.peer.scan("bandwidth %d deceleration %d", &bandwidth, &deceleration)
		return bandwidth == 500_000 && deceleration == 0
	})
	order(t, m.Conn, "throttle 1000")
	order(t, m.Conn, "bandwidth 300000")
	eventually(t, "we have libenet's limit", func() bool { return m.Stats().PeerBandwidth == 300_000 })
	// libenet disconnects later only when all its commands have been acknowledged.
	order(t, m.Conn, "stream 1 of 4 then later 2")
	receive(patient(t), t, m.Conn)
	wantDisconnect(t, m.Conn, 2)
}

// leave runs a disconnect until libenet has reported it. libenet acknowledges
// only once, so on this network the call may not return by itself.
func leave(t *testing.T, m meeting, disconnect func(context.Context) error, report string) {
	ctx, cancel := context.WithCancel(testkit.Lifetime(t))
	result := make(chan error, 1)
	go func() { result <- disconnect(ctx) }()
	defer cancel()
	m.peer.scan(report)
	cancel()
	if err := <-result; err != nil && !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func weDisconnect(t *testing.T, m meeting) {
	leave(t, m, func(ctx context.Context) error { return m.Disconnect(ctx, 11) }, "disconnect 11 packets 0 bytes 0")
}

func weDisconnectLater(t *testing.T, m meeting) {
	for i := range 50 {
		testkit.NoError(t, send(patient(t), m.Conn, enet.Packet{Data: payload(i, 2000)}))
	}
	leave(t, m, func(ctx context.Context) error { return m.DisconnectLater(ctx, 12) }, "disconnect 12 packets 50 bytes 100000")
}

// stopLoss is for the notice of "now", which is not sent again when it is lost.
func stopLoss(t *testing.T, m meeting) {
	network := badNetwork
	network.Loss = 0
	testkit.NoError(t, m.relay.Configure(network, network))
}

func weDisconnectNow(t *testing.T, m meeting) {
	stopLoss(t, m)
	m.DisconnectNow(13)
	m.peer.scan("disconnect 13 packets 0 bytes 0")
}

func libenetDisconnects(t *testing.T, m meeting) {
	order(t, m.Conn, "disconnect 21")
	wantDisconnect(t, m.Conn, 21)
}

func receiveStream(t *testing.T, c *enet.Conn, count, size int) {
	ctx := patient(t)
	for i := range count {
		got := receive(ctx, t, c)
		if len(got.Data) != size || numberOf(got.Data) != i || bytes.Count(got.Data[4:], []byte{byte(i)}) != size-4 {
			t.Fatalf("packet %d is wrong: %d bytes that begin %x", i, len(got.Data), got.Data[:8])
		}
	}
}

func libenetDisconnectsLater(t *testing.T, m meeting) {
	order(t, m.Conn, "stream 50 of 2000 then later 22")
	receiveStream(t, m.Conn, 50, 2000)
	wantDisconnect(t, m.Conn, 22)
}

func libenetDisconnectsNow(t *testing.T, m meeting) {
	stopLoss(t, m)
	order(t, m.Conn, "now 23")
	wantDisconnect(t, m.Conn, 23)
}

func TestLibenetAcknowledgesOurDisconnectAndWeIts(t *testing.T) {
	t.Parallel()
	program := buildLibenetPeer(t)
	for _, role := range libenetRoles {
		testkit.NoError(t, meet(t, program, role, enet.Config{}, netsim.Config{}).Disconnect(patient(t), 0))

		m := meet(t, program, role, enet.Config{}, netsim.Config{})
		order(t, m.Conn, "disconnect 5")
		m.peer.scan("disconnect 0 packets 0 bytes 0")
	}
}

func TestLibenetIsHeldBackAndLosesNothing(t *testing.T) {
	t.Parallel()
	m := meet(t, buildLibenetPeer(t), "client", enet.Config{MaxWaiting: 100_000}, netsim.Config{})
	order(t, m.Conn, "stream 3000 of 1000 then later 7")
	eventually(t, "acks are withheld", func() bool { return m.Stats().Withheld > 0 })
	time.Sleep(300 * time.Millisecond) // time enough to send it all, were it not held back
	if got := m.Stats().BytesReceived; got > 1_500_000 {
		t.Errorf("%d bytes came while nobody received", got)
	}
	receiveStream(t, m.Conn, 3000, 1000)
	wantDisconnect(t, m.Conn, 7)
}

func TestLibenetWithOtherSettingsIsNamed(t *testing.T) {
	t.Parallel()
	program := buildLibenetPeer(t)
	var all waitgroup.Group
	for _, c := range []struct {
		option   string
		checksum bool
		want     error
		text     string
	}{
		{"checksum", false, enet.ErrChecksum, "on there and off here"},
		{"plain", true, enet.ErrChecksum, "off there and on here"},
		{"compress", false, enet.ErrCompressed, "compresses"},
	} {
		cfg := enet.Config{Checksum: c.checksum, IdleTimeout: patience}
		check := func(t *testing.T, err error) {
			if !errors.Is(err, c.want) || !strings.Contains(err.Error(), c.text) {
				t.Errorf("got %v, want %q", err, c.text)
			}
		}
		all.Go(func() {
			t.Run(c.option+" server", func(t *testing.T) {
				_, address := startLibenetServer(t, program, c.option)
				_, err := enet.Dial(patient(t), address, cfg)
				check(t, err)
			})
		})
		t.Run(c.option+" client", func(t *testing.T) {
			l := listen(t, cfg)
			startLibenet(t, program, "client", portOf(l.Addr()), c.option)
			eventually(t, "the mismatch is reported", func() bool { return l.Stats().LastMismatch != nil })
			s := l.Stats()
			check(t, s.LastMismatch)
			if (s.Compressed > 0) != (c.option == "compress") || (s.ChecksumMismatch > 0) == (c.option == "compress") || s.Malformed+s.Corrupt > 0 {
				t.Errorf("counted under the wrong name: %+v", s)
			}
		})
	}
	all.Wait()
}

func TestS22LibenetThatPollsOnceAFrameDropsNoState(t *testing.T) {
	t.Parallel()
	program := buildLibenetPeer(t)
	const states = 80
	for _, role := range libenetRoles {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			m, ctx := meet(t, program, role, enet.Config{}, netsim.Config{}, "slow"), patient(t)
			order(t, m.Conn, "states %d", states)
			// Its states come to us, and ours come back through its slow loop.
			for theirs, ours := states, 0; theirs > 0 || ours < states; {
				switch got := receive(ctx, t, m.Conn); {
				case got.Channel == 1 && numberOf(got.Data) == theirs-1:
					testkit.NoError(t, m.SendPacket(enet.Packet{Channel: 2, Delivery: enet.Sequenced, Data: payload(states-theirs, 100)}))
					testkit.NoError(t, m.SendPacket(enet.Packet{})) // its echo gives libenet a jittery round trip to measure
					theirs--
				case got.Channel == 2 && numberOf(got.Data) == ours:
					ours++
				case got.Channel != 0:
					t.Fatalf("a gap before state %d on channel %d", numberOf(got.Data), got.Channel)
				}
			}
		})
	}
}
