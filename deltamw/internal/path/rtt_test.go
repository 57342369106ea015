package path

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/internal/testkit"
)

const ms = time.Millisecond

// measured returns the estimate after count samples, taken 16 ms apart.
func measured(count int, sample func(n int) time.Duration) *RTT {
	var rtt RTT
	for n := range count {
		now := start.Add(time.Duration(n) * 16 * ms)
		rtt.Sample(now, now.Add(-sample(n)))
	}
	return &rtt
}

func steady() *RTT { return measured(100, func(int) time.Duration { return 100 * ms }) }

func queueing() *RTT {
	return measured(100, func(n int) time.Duration { return 100*ms + time.Duration(n)*3*ms })
}

func TestAGrowingDelayIsAQueueAndJitterIsNone(t *testing.T) {
	testkit.WantEqual(t, "the queue", queueing().Queued(), 297*ms)
	random := rand.New(rand.NewPCG(1, 1))
	for _, jitter := range []time.Duration{30 * ms, 150 * ms, 500 * ms} {
		rtt := measured(200, func(int) time.Duration { return 40*ms + time.Duration(random.Int64N(int64(jitter))) })
		rtt.Sample(rtt.SampledAt, rtt.SampledAt.Add(-40*ms-jitter))
		testkit.WantBetween(t, "the queue in the worst jitter", rtt.Queued(), 0, QueueSlack/2)
	}
}

func TestTimeoutsBackOffToHalfASecondButNeverBelowOneRoundTrip(t *testing.T) {
	rtt := steady()
	testkit.WantBetween(t, "the timeout", rtt.Timeout(), 100*ms, 140*ms)
	testkit.WantEqual(t, "after one try", rtt.Backoff(1), 2*rtt.Timeout())
	testkit.WantEqual(t, "after many", rtt.Backoff(1000), MaxBackoff)
	slow := measured(100, func(int) time.Duration { return 2 * time.Second })
	testkit.WantEqual(t, "on a slow path", slow.Backoff(3), slow.Timeout())
}

func TestOneQuickSampleEndsTheMemoryOfABacklog(t *testing.T) {
	rtt := measured(100, func(int) time.Duration { return 20 * time.Second })
	rtt.Sample(rtt.SampledAt, rtt.SampledAt.Add(-100*ms))
	testkit.WantBetween(t, "the timeout", rtt.Timeout(), 100*ms, 300*ms)
}

func TestAnAllowanceShrinksWithAQueueAndIsLiftedWithoutOne(t *testing.T) {
	var a Allowance
	testkit.WantEqual(t, "unlimited at first", a.Permits(1000), true)
	a.Acked(queueing(), 20)
	testkit.WantEqual(t, "in a queue, 7 and 8 in flight", [2]bool{a.Permits(7), a.Permits(8)}, [2]bool{true, false})
	for range 20 {
		a.Acked(steady(), 6)
	}
	testkit.WantEqual(t, "unlimited again", a.Permits(1000), true)
	a.StartSlowly()
	testkit.WantEqual(t, "a slow start", a.Least() && !a.Permits(1), true)
}

func TestAWindowBearsRadioLossButNeitherAQueueNorSilence(t *testing.T) {
	after := func(rtt *RTT, loseEach int) float64 {
		var w Window
		for n := 1; n <= 90; n++ {
			w.Sent(start, rtt)
			if n%loseEach == 0 {
				w.Lost(rtt)
			} else {
				w.Acked(rtt)
			}
		}
		return w.size()
	}
	testkit.WantBetween(t, "with one in three lost", after(steady(), 3), 2*initialWindow, maxWindow)
	testkit.WantEqual(t, "in a queue", after(queueing(), 1000), minWindow)

	var w Window
	w.TimedOut()
	for range initialWindow / 2 {
		testkit.WantEqual(t, "open", w.OpensAt() != Never, true)
		w.Sent(start, steady())
	}
	testkit.WantEqual(t, "opens at", w.OpensAt(), Never)
	w.Restart()
	testkit.WantBetween(t, "the pace after a restart", w.OpensAt().Sub(start), ms, 50*ms)
}
