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
	// resendInterval is how often unacknowledged segments are looked at.
	resendInterval = 10 * time.Millisecond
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

// flush sends what is due. kcp-go keeps its own flush private, and Update sends
// at most once per interval except on its first call, so flush clears the field
// that remembers that call. Should a release of kcp-go lose the field, new data
// waits up to one interval, and a test fails.
func (m machine) flush() {
	*m.updated = 0
	m.Update()
}
