package kcp

import (
	"encoding/binary"
	"time"

	"github.com/tickdelta/tickdelta/adapters/internal/mailbox"
)

// What a Channel does when time passes. tick takes its lock, and the rest of
// this file runs under it.

const (
	// pingInterval is kcp2k's own.
	pingInterval = time.Second
	// A channel gives a listener that is behind catchUpTime at a time, and in all
	// no more than maxGapsBehind gaps between keep-alives.
	catchUpTime   = 100 * time.Millisecond
	maxGapsBehind = 3
)

// roundUp puts a time on a grid that all channels share, so that one waking of
// the process serves many of them. Waking costs more than what each has to do.
func roundUp(t time.Time, grid time.Duration) time.Time {
	return t.Add((grid - time.Duration(t.UnixNano())%grid) % grid)
}

func (c *Channel) tick() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.done {
		return
	}
	now := time.Now()
	// The ack that seems overdue may be waiting in our own socket. A repeat would
	// only add its ack to the pile.
	if c.behind != nil && c.behind() && now.Sub(c.ticked) < c.keepAliveGap()*maxGapsBehind && now.Sub(c.heard) < c.timeout {
		c.wakeAt = now.Add(catchUpTime)
		c.timer.Reset(catchUpTime)
		return
	}
	c.ticked = now
	if now.Sub(c.heard) >= c.timeout {
		c.drain(true)
		c.disconnect(mailbox.TimedOut(c.timeout))
		return
	}
	if !now.Before(c.keepAliveDue()) {
		c.keepAlive(now)
	}
	c.wakeAt = time.Time{}
	c.advance()
}

// keepAliveGap lets several keep-alives fit in the timeout, so that losing some does no harm.
func (c *Channel) keepAliveGap() time.Duration { return min(pingInterval, c.timeout/8) }

// keepAliveDue never comes while traffic flows both ways, unless the last reliable message is stuck.
func (c *Channel) keepAliveDue() time.Time {
	quietSince := c.spoke
	if c.heard.Before(quietSince) {
		quietSince = c.heard
	}
	if c.kcp.WaitSnd() > 0 && c.queued.Before(quietSince) {
		quietSince = c.queued
	}
	if c.keptAlive.After(quietSince) {
		quietSince = c.keptAlive
	}
	gap := c.keepAliveGap()
	if c.dialled && c.dialect == own {
		// A client leaves the asking to its server, which then gets the answers together.
		return quietSince.Add(gap + gap/4)
	}
	// This is a little early, so that rounding up keeps it within the gap.
	return quietSince.Add(gap - gap/8)
}

// keepAlive sends a window probe where that will do, since it costs two datagrams
// and a ping three. A stock peer counts only messages as signs of life, but a ping
// would wait behind unacknowledged data for as long as that peer does not receive.
func (c *Channel) keepAlive(now time.Time) {
	c.keptAlive = now
	if !c.established {
		return
	}
	waiting := c.kcp.WaitSnd()
	if c.dialect == own || waiting > 0 {
		c.emit(c.lastHeader.appendWindowProbe(c.packet, c.cookie))
	}
	// The ack of a ping shows that the segments before it are lost. After congestion
	// their own timeout may be half a minute away.
	if waiting > 0 && waiting < sendWindow || waiting == 0 && c.dialect != own {
		c.ping()
	}
}

func (c *Channel) ping() {
	c.queue(kindPing, binary.LittleEndian.AppendUint32(nil, uint32(time.Since(c.born).Milliseconds())))
}

// schedule sets the timer for the first thing that is due. untilResend is zero if
// nothing waits for an ack. Traffic only ever puts a keep-alive or the timeout
// off, so for those the timer is left to fire early.
func (c *Channel) schedule(untilResend time.Duration) {
	resending := untilResend > 0
	if !resending && !c.resending && !c.wakeAt.IsZero() {
		return
	}
	now := time.Now()
	if !c.resending {
		c.asked = now
	}
	// KCP's own timeout grows only linearly. A server that is short of CPU would
	// drown in the repeats of those whom it has not answered yet.
	untilResend = max(untilResend, now.Sub(c.asked)/2)
	next := roundUp(c.keepAliveDue(), c.keepAliveGap()/4)
	if timeout := c.heard.Add(c.timeout); timeout.Before(next) {
		next = timeout
	}
	if resend := roundUp(now.Add(untilResend), resendGrid); resending && resend.Before(next) {
		next = resend
	}
	c.resending = resending
	if next.Sub(c.wakeAt).Abs() >= time.Millisecond {
		c.wakeAt = next
		c.timer.Reset(next.Sub(now))
	}
}
