package ipcost

import (
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/transport"
)

func TestHeadersAndAcksAreCounted(t *testing.T) {
	type packet struct {
		millis, direction int
		lane              transport.Lane
		size              int
	}
	for name, c := range map[string]struct {
		link    Link
		packets []packet
		want    [2]Cost
	}{
		"a segment draws a lone ack":       {KCP, []packet{{size: 10}}, [2]Cost{{1, 62}, {1, 52}}},
		"one interval has one ack":         {KCP, []packet{{millis: 1, size: 10}, {millis: 9, size: 10}}, [2]Cost{{2, 124}, {1, 52}}},
		"two intervals have two":           {KCP, []packet{{millis: 9, size: 10}, {millis: 11, size: 10}}, [2]Cost{{2, 124}, {2, 104}}},
		"an ack rides on the answer":       {KCP, []packet{{size: 10}, {millis: 2, direction: 1, size: 10}}, [2]Cost{{2, 62 + 52}, {1, 62 + 24}}},
		"a large packet is cut":            {KCP, []packet{{size: 1377}}, [2]Cost{{2, 1377 + 104}, {1, 52}}},
		"ENet acks each segment":           {ENet, []packet{{size: 10}, {size: 10}}, [2]Cost{{2, 96}, {1, 48}}},
		"TCP acks every second segment":    {TCP, []packet{{size: 10}, {millis: 30, size: 10}, {millis: 35, size: 10}}, [2]Cost{{3, 186}, {2, 104}}},
		"an unreliable packet has no ack":  {Kcp2k, []packet{{lane: transport.Unreliable, size: 10}}, [2]Cost{{1, 44}, {}}},
		"an empty write costs no datagram": {KCP, []packet{{}}, [2]Cost{}},
	} {
		counter := NewCounter(c.link)
		for _, p := range c.packets {
			counter.Add(time.Duration(p.millis)*time.Millisecond, p.direction, p.lane, p.size)
		}
		counter.Settle()
		if got := counter.Costs(); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestMessagesOfOneMillisecondShareAPacket(t *testing.T) {
	counter := NewCounter(UDP)
	counter.Join(0, 0, transport.Unreliable, 700)
	counter.Join(400*time.Microsecond, 0, transport.Unreliable, 400)
	counter.Join(800*time.Microsecond, 0, transport.Unreliable, 200)
	counter.Join(1200*time.Microsecond, 0, transport.Unreliable, 10)
	if got, want := counter.Costs()[0], (Cost{3, 1310 + 3*28}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
