package path

import (
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/internal/testkit"
)

var noon = time.Unix(1e9, 0)

func TestTheClockOnlyGoesForwards(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		times []time.Duration
		want  time.Duration
	}{
		"steady":                        {[]time.Duration{s, 2 * s}, 2 * s},
		"slightly out of order":         {[]time.Duration{s, s - time.Millisecond, 2 * s}, 2 * s},
		"set back":                      {[]time.Duration{s, -time.Hour, -time.Hour + s}, 2 * s},
		"one old time among newer ones": {[]time.Duration{s, -time.Hour, 2 * s}, 2 * s},
		"centuries ahead":               {[]time.Duration{1<<63 - 1}, maxStep},
		"centuries back":                {[]time.Duration{-1 << 63, -1<<63 + s}, s},
	} {
		clock := NewClock()
		clock.Set(noon)
		for _, offset := range c.times {
			clock.Set(noon.Add(offset))
			clock.Set(time.Time{})
		}
		testkit.WantEqual(t, name, clock.Since(start), c.want)
	}
}

func TestTheDeadlineIsTheEarliestTimerInTheGamesTime(t *testing.T) {
	clock := NewClock()
	clock.Set(noon)
	_, armed := clock.Deadline()
	testkit.WantEqual(t, "armed at first", armed, false)

	clock.Arm(TimerSilence, start.Add(time.Minute))
	testkit.WantEqual(t, "fired early", clock.Run(TimerRetry, start.Add(time.Second)), false)
	clock.Arm(TimerAck, start)
	testkit.WantEqual(t, "the next timer", clock.Next(), TimerRetry)
	earlier := noon.Add(-time.Hour)
	clock.Set(earlier)
	deadline, _ := clock.Deadline()
	testkit.WantEqual(t, "the deadline after a step back", deadline, earlier.Add(time.Second))

	clock.Set(deadline)
	testkit.WantEqual(t, "a pass is due", clock.PassDue(), true)
	clock.Rearm()
	testkit.WantEqual(t, "fired in time", clock.Run(TimerRetry, start.Add(time.Second)), true)
	testkit.WantEqual(t, "another pass is due", clock.PassDue(), true)
}

func TestOnlyACallLongAfterTheDeadlineIsAPause(t *testing.T) {
	p := New()
	p.Set(noon)
	p.Arm(TimerSilence, start.Add(time.Minute))
	p.Set(noon.Add(time.Minute))
	testkit.WantEqual(t, "resumed at", p.ResumedAt(), 0)
	testkit.WantEqual(t, "a round trip is sampled", p.Sample(p.Now().Add(-time.Second)), true)

	sentAt := p.Now()
	p.Set(noon.Add(time.Hour))
	testkit.WantEqual(t, "resumed at", p.ResumedAt(), p.Now())
	testkit.WantEqual(t, "a round trip across the pause is sampled", p.Sample(sentAt), false)
	testkit.WantEqual(t, "the round trip", p.RTT.Smoothed, time.Second)
}

func TestAStampComesBackOnlyIfTheClockCanHaveMadeIt(t *testing.T) {
	clock := NewClock()
	clock.Set(noon)
	clock.Set(noon.Add(time.Second))
	at, _ := clock.Stamped(clock.Stamp())
	testkit.WantEqual(t, "the time", at, clock.Now())
	for _, stamp := range []uint64{0, clock.Stamp() + 1, 1 << 62} {
		_, ok := clock.Stamped(stamp)
		testkit.WantEqual(t, "taken", ok, false)
	}
}
