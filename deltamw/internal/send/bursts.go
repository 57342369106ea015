package send

import (
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/path"
)

const (
	// Bursts are given up once an ack passes over this many snapshots on average. Repair
	// then gives about as many updates, for a fraction of the bytes.
	maxSkipped = 3
	// After that, bulky deltas are repaired for a time that doubles from the least to the most.
	minRepairTime = 2 * time.Second
	maxRepairTime = 16 * time.Second
	// A stream that has sent no bulky delta for this long has forgotten what the link carries.
	burstMemory = 5 * time.Second
)

// burstPolicy decides how a stream's bulky deltas go on an unreliable lane. At first each is
// paced and repaired, and the next waits for it. Once that has held up a newer state
// although the link was quick, they go as bursts: each leaves at once, which keeps the
// tick rate. Where few bursts arrive whole, the stream goes back to repair.
type burstPolicy struct {
	// provenAt is when the link last carried a transfer quickly.
	provenAt, burstAt path.Instant
	// skipped is the mean number of snapshots that an ack passes over, while bursts go.
	skipped     float64
	repairUntil path.Instant
	repairTime  time.Duration
}

func (b *burstPolicy) allowed(now path.Instant) bool {
	return now >= b.repairUntil && now.Sub(max(b.provenAt, b.burstAt)) < burstMemory
}

// noteHeldUp notes a transfer that took some time while a newer state waited.
func (b *burstPolicy) noteHeldUp(now path.Instant, took time.Duration, rtt *path.RTT) {
	if took <= 5*rtt.Base()+path.QueueSlack && rtt.Queued() < path.QueueSlack/2 {
		b.provenAt = now
	}
}

// noteBurst reports whether this is the first burst for a while.
func (b *burstPolicy) noteBurst(now path.Instant) (first bool) {
	first = now.Sub(b.burstAt) > burstMemory || b.burstAt < b.repairUntil
	b.burstAt = now
	return first
}

func (b *burstPolicy) noteAck(now path.Instant, skipped int) {
	if now < b.repairUntil || now.Sub(b.burstAt) > time.Second {
		return
	}
	b.skipped += (float64(skipped) - b.skipped) / 8
	if b.skipped <= maxSkipped {
		return
	}
	if now.Sub(b.repairUntil) > maxRepairTime {
		b.repairTime = 0
	}
	b.repairTime = min(max(2*b.repairTime, minRepairTime), maxRepairTime)
	b.repairUntil = now.Add(b.repairTime)
	b.skipped = 0
}
