package kcp

import (
	"reflect"
	"time"

	kcpgo "github.com/xtaci/kcp-go/v5"
)

const (
	// sendWindow segments may be unacknowledged before Send is busy: 1.5 MB/s,
	// or 1,280 small messages a second, at a round trip of 100 ms.
	sendWindow = 128
	// receiveWindow holds the 255 fragments that a message can have. A smaller
	// one would stall on such a message for good.
	receiveWindow = 256
	// resendInterval is KCP's interval, as in kcp2k.
	resendInterval = 10 * time.Millisecond
	// A resend leaves at most resendGrid after it is due.
	resendGrid = resendInterval / 2
	// lookAhead is the longest that unacknowledged segments go without a look.
	lookAhead = time.Second
	// resendAfterSkips is how many later acks show that a segment was lost.
	resendAfterSkips = 2
)

// machine is kcp-go's state machine, with a flush that does not wait.
type machine struct {
	*kcpgo.KCP
	updated *uint32
}

func newMachine(output func(segments []byte)) machine {
	m := machine{KCP: kcpgo.NewKCP(0, func(buf []byte, size int) { output(buf[:size]) }), updated: new(uint32)}
	// Like kcp2k's defaults: short timeouts and no congestion window.
	m.NoDelay(1, int(resendInterval.Milliseconds()), resendAfterSkips, 1)
	m.WndSize(sendWindow, receiveWindow)
	m.SetMtu(mtu - prefixSize)
	if field := reflect.ValueOf(m.KCP).Elem().FieldByName("updated"); field.Kind() == reflect.Uint32 {
		m.updated = (*uint32)(field.Addr().UnsafePointer())
	}
	return m
}

// flush sends what is due, and returns how soon to call it again, or zero if
// nothing waits for an ack.
//
// kcp-go keeps its own flush private, and Update sends at most once per interval
// except on its first call, so flush clears the field that remembers that call.
// Should a release of kcp-go lose the field, new data waits, and a test fails.
func (m machine) flush() time.Duration {
	const unchanged = -1
	*m.updated = 0
	now := m.Check() // before the first Update, this is kcp-go's clock
	// Check looks no further than one interval ahead. The interval is also the
	// least margin of the resend timeout, so it is long only for this moment.
	m.NoDelay(unchanged, int(lookAhead.Milliseconds()), unchanged, unchanged)
	defer m.NoDelay(unchanged, int(resendInterval.Milliseconds()), unchanged, unchanged)
	m.Update()
	if m.WaitSnd() == 0 {
		return 0
	}
	// Check says "now" as long as a segment that was acknowledged out of order is kept.
	return max(time.Duration(m.Check()-now)*time.Millisecond, resendGrid)
}
