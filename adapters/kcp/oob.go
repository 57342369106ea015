package kcp

import (
	"sync"
	"sync/atomic"
	"time"

	kcpgo "github.com/xtaci/kcp-go/v5"

	"github.com/tickdelta/tickdelta/adapters/internal/mailbox"
	"github.com/tickdelta/tickdelta/internal/udpsock"
	"github.com/tickdelta/tickdelta/transport"
)

// The first byte of an out-of-band packet. One may be both probe and answer.
const (
	oobMessage = 0
	oobProbe   = 1
	oobAnswer  = 2
)

// The gap between probes grows by a quarter each time. Nine leave in the first
// 200 ms; at 20% loss each way, all nine fail once in 10,000 connections.
const (
	firstProbeGap = 10 * time.Millisecond
	lastProbeGap  = 5 * time.Second
)

// outOfBand is the unreliable lane of a kcp-go session. Other implementations
// of KCP drop its packets, so it opens only when a probe has been answered.
type outOfBand struct {
	session *kcpgo.UDPSession
	box     *mailbox.Box
	limit   int
	open    atomic.Bool

	mu    sync.Mutex
	gap   time.Duration
	timer *time.Timer
}

// startOutOfBand returns nil if the session has no such lane.
func startOutOfBand(session *kcpgo.UDPSession, box *mailbox.Box) *outOfBand {
	o := &outOfBand{session: session, box: box, limit: session.GetOOBMaxSize() - 1, gap: firstProbeGap}
	if o.limit < 1 || session.SetOOBHandler(o.handle) != nil {
		return nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.timer = time.AfterFunc(0, o.probe)
	return o
}

func (o *outOfBand) probe() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.open.Load() && o.box.Err() == nil {
		o.send(oobProbe, nil)
		o.timer.Reset(o.gap)
		o.gap = min(o.gap+o.gap/4, lastProbeGap)
	}
}

// stop follows the end of the mailbox, after which probe does nothing.
func (o *outOfBand) stop() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.timer.Stop()
}

// handle runs on the goroutine that reads for all of a listener's sessions.
func (o *outOfBand) handle(packet []byte) {
	switch {
	case len(packet) > 1 && packet[0] == oobMessage:
		o.box.Put(transport.Unreliable, packet[1:])
	case len(packet) != 1:
		o.box.CountMalformed()
	case packet[0] == oobProbe && !o.open.Load():
		o.send(oobAnswer|oobProbe, nil)
	case packet[0] == oobProbe:
		o.send(oobAnswer, nil)
	case packet[0] == oobAnswer|oobProbe:
		o.open.Store(true)
		o.send(oobAnswer, nil)
	case packet[0] == oobAnswer:
		o.open.Store(true)
	default:
		o.box.CountMalformed()
	}
}

func (o *outOfBand) send(kind byte, msg []byte) {
	var buf [udpsock.EthernetDatagram]byte
	if o.session.SendOOB(append(append(buf[:0], kind), msg...)) != nil {
		o.box.CountUnsent()
	}
}
