package path

import "time"

// Allowance is how many snapshots of one stream may be unacked before they
// only lengthen a queue. The zero Allowance sets no limit.
type Allowance struct {
	snapshots int
	// steady counts the acks that showed a short queue, since the allowance last grew for them.
	steady int
	// crowded and crowdedRTT are the most snapshots in flight, and their round trip, since a long queue has shown.
	crowded    int
	crowdedRTT time.Duration
}

// A short queue may be a longer route, which holding back does not cure. So after
// this many acks one more snapshot is tried, and a real queue then shows by growing.
const steadyAcks = 8

// Permits reports whether another snapshot may follow those in flight.
func (a Allowance) Permits(inFlight int) bool { return a.snapshots == 0 || inFlight < a.snapshots }

// Least reports whether the allowance cannot shrink further.
func (a Allowance) Least() bool { return a.snapshots == 1 }

// StartSlowly allows one snapshot, and one more for each ack that shows no queue.
func (a *Allowance) StartSlowly() { a.snapshots = 1 }

// Acked adjusts to the latest round trip, that of a snapshot which left as one of inFlight.
func (a *Allowance) Acked(rtt *RTT, inFlight int) {
	a.findLongerRoute(rtt, inFlight)
	switch queued := rtt.Queued(); {
	case queued > QueueSlack:
		// The link carried inFlight snapshots in that round trip. Aim for a queue just within the slack.
		a.snapshots = max(int(int64(inFlight)*int64(rtt.Base()+rtt.Jitter()+QueueSlack*3/4)/int64(rtt.Latest)), 1)
	case a.snapshots == 0:
	case queued > QueueSlack/2 && a.steady < steadyAcks:
		a.steady++
	case a.snapshots > 2*inFlight+2:
		a.snapshots = 0
	default:
		a.snapshots++
		a.steady = 0
	}
}

// findLongerRoute takes the delay for the base once half as many snapshots in flight have left it as it was.
func (a *Allowance) findLongerRoute(rtt *RTT, inFlight int) {
	switch queued := rtt.Queued(); {
	case queued <= QueueSlack/2:
		a.crowded = 0
	case queued > QueueSlack && inFlight >= a.crowded:
		a.crowded = inFlight
		a.crowdedRTT = rtt.Latest
	case a.crowded >= 4 && 2*inFlight <= a.crowded && (rtt.Latest-a.crowdedRTT).Abs() < queued/8:
		rtt.Rebase()
		a.crowded = 0
	}
}
