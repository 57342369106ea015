package pool

import (
	"testing"
	"time"
)

const testDeadline = 50 * time.Millisecond

// clock drives an admission through time.
type clock struct {
	admission
	now time.Time
}

func newClock() *clock {
	start := time.Unix(1e9, 0)
	return &clock{newAdmission(testDeadline, 30*time.Second, start), start}
}

// period lets every seat ask once, at a cost for each that is admitted, and returns their number.
func (c *clock) period(seats []Seat, cost time.Duration) (admitted int) {
	for i := range seats {
		if c.admit(&seats[i], c.now, 1) {
			seats[i].served = true
			admitted++
		}
	}
	c.waited(admitted, time.Duration(admitted)*cost/2)
	c.now = c.now.Add(deadlinesPerPeriod * testDeadline)
	return admitted
}

func TestOneStallCostsNoSeat(t *testing.T) {
	c, seats := newClock(), make([]Seat, 10)
	c.period(seats, 0)
	for i := range seats {
		if c.miss(&seats[i], c.now) {
			t.Fatalf("seat %d was lost at the first miss", i)
		}
	}
	if !c.miss(&seats[0], c.now.Add(testDeadline)) {
		t.Error("a miss in the next tick did not cost the seat")
	}
}

func TestANewcomerThatMissesStaysOutUntilAWorkerIsAdded(t *testing.T) {
	c, seat := newClock(), new(Seat)
	c.admit(seat, c.now, 1)
	if !c.miss(seat, c.now) || c.admit(seat, c.now, 1) {
		t.Error("it kept its seat, or got it back at once")
	}
	c.reopen()
	if !c.admit(seat, c.now, 2) {
		t.Error("it stayed out")
	}
}

func TestSeatsAreGivenBackOnlyUpToTheTarget(t *testing.T) {
	c, seats := newClock(), make([]Seat, 100)
	c.period(seats, time.Millisecond)
	c.miss(&seats[0], c.now.Add(-testDeadline))
	for i := 10; i < len(seats); i++ {
		c.miss(&seats[i], c.now)
	}
	if admitted := c.period(seats, time.Millisecond); admitted != 10 {
		t.Errorf("%d were admitted right after all but 10 were shed", admitted)
	}
	for range 3 {
		c.period(seats, time.Millisecond)
	}
	for range 100 {
		if admitted := c.period(seats, time.Millisecond); admitted != 25 {
			t.Fatalf("%d were admitted, and 25 take half of the deadline", admitted)
		}
	}
	if !c.takeAlarm() || c.takeAlarm() {
		t.Error("one overload must raise one alarm")
	}
}

func TestASlowTickNowAndThenKeepsNobodyOut(t *testing.T) {
	c, seats := newClock(), make([]Seat, 100)
	for i := range seats {
		c.admit(&seats[i], c.now, 1)
		c.miss(&seats[i], c.now)
	}
	admitted := 0
	for range 10 {
		c.waited(admitted, testDeadline*6/10)
		c.waited(9*admitted, time.Millisecond)
		admitted = c.period(seats, 20*time.Microsecond)
	}
	if admitted != len(seats) {
		t.Errorf("only %d were admitted", admitted)
	}
}

func TestBackoffDoublesAndStartsAfresh(t *testing.T) {
	b, now := Backoff{Min: time.Second, Max: 5 * time.Second}, time.Unix(1e9, 0)
	for _, want := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second, b.Max, b.Max} {
		pause := b.Fail(now)
		if pause != want || b.Over(now.Add(pause-1)) || !b.Over(now.Add(pause)) {
			t.Fatalf("a pause of %v, want %v", pause, want)
		}
		now = now.Add(pause)
	}
	if pause := b.Fail(now.Add(b.Max)); pause != b.Min {
		t.Errorf("after working for Max, the pause is %v", pause)
	}
}
