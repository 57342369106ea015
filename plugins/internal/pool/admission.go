package pool

import (
	"math"
	"time"
)

// Seat is the right of one direction of a connection, or of a room, to use the
// plugin. The zero Seat is a newcomer's. Only its Pool reads or changes it.
type Seat struct {
	held bool
	// served says that the plugin has found time for the seat since it was given.
	served bool
	// period is the last one in which the seat was counted as a user.
	period uint64
}

const (
	// The load is measured over this many deadlines: half a second by default.
	deadlinesPerPeriod = 10
	// A miss after this many periods without one is taken for a stall of the machine.
	periodsToForgive = 20

	// Seats are given out until jobs wait for this share of the deadline, or the
	// workers are busy for this share of their time. Seats are lost only at the
	// whole deadline, and the gap keeps connections from going in and out.
	targetWait = 0.5
	targetBusy = 0.7
	// A newcomer's snapshot waits for only this share of the deadline. One that got
	// in at the last moment would soon be out again, and pay for two full snapshots.
	newcomerWait = 0.7
)

// admission decides which connections the plugin serves. A connection that changes
// between fields and whole snapshots pays for a full one, so those who have a seat
// keep it, and the surplus stays out until there is room to spare.
type admission struct {
	deadline time.Duration

	current period
	// crowded says that someone was turned away in the last period, so that newcomers need a vacancy too.
	crowded   bool
	vacancies int
	// hold keeps every vacancy closed after seats were lost.
	hold Backoff
	// overloaded says that a whole period has ended with someone turned away, and
	// alarm that the user has not been told yet.
	overloaded, alarm bool

	lastMiss, forgivenUntil time.Time
	// allNeededAt is when the load last called for all of the workers.
	allNeededAt time.Time
}

// period is one measurement of the load.
type period struct {
	number uint64
	start  time.Time
	users  int
	busy   time.Duration
	// jobs have together been in the queue for waiting.
	jobs       int
	waiting    time.Duration
	turnedAway bool
}

// usualWait is how long the last job of a tick usually waits, which is twice the mean.
// The longest wait would say more about the machine's stalls than about the load.
func (p *period) usualWait() float64 { return 2 * float64(p.waiting) / float64(max(p.jobs, 1)) }

func newAdmission(deadline, maxHold time.Duration, now time.Time) admission {
	// Deadlines of centuries stand for none, and must not overflow below.
	deadline = min(deadline, 24*time.Hour)
	length := deadlinesPerPeriod * deadline
	return admission{
		deadline: deadline,
		current:  period{number: 1, start: now},
		hold:     Backoff{Min: length, Max: max(length, maxHold)},
	}
}

// admit reports whether a connection has a seat, and gives it one if there is room.
func (a *admission) admit(seat *Seat, now time.Time, workers int) bool {
	if now.Sub(a.current.start) >= deadlinesPerPeriod*a.deadline {
		a.startPeriod(now, workers)
	}
	if !seat.held && a.crowded {
		if a.vacancies == 0 {
			a.current.turnedAway = true
			return false
		}
		a.vacancies--
	}
	seat.held = true
	if seat.period != a.current.number {
		seat.period = a.current.number
		a.current.users++
	}
	return true
}

func (a *admission) startPeriod(now time.Time, workers int) {
	last := a.current
	a.current = period{number: last.number + 1, start: now}
	a.crowded = last.turnedAway || !a.hold.Over(now)
	a.alarm = a.alarm || last.turnedAway && !a.overloaded
	a.overloaded = last.turnedAway

	// The load is 1 at the target.
	load := max(
		last.usualWait()/(targetWait*float64(a.deadline)),
		float64(last.busy)/(targetBusy*float64(workers)*float64(now.Sub(last.start))))
	switch {
	case !a.hold.Over(now) || load >= 1:
		a.vacancies = 0
	case last.users == 0:
		a.vacancies = 1 // It will show what a connection costs.
	default:
		a.vacancies = int(min(float64(last.users)*(1/load-1), math.MaxInt32))
	}
	if a.crowded || load*float64(workers) > float64(workers-1) {
		a.allNeededAt = now
	}
}

// waited records how long some jobs were each in the queue.
func (a *admission) waited(jobs int, wait time.Duration) {
	a.current.jobs += jobs
	a.current.waiting += time.Duration(jobs) * wait
}

// worked records the time that a worker spent on a batch.
func (a *admission) worked(took time.Duration) { a.current.busy += took }

// miss records that a connection's job found no time or no room, and reports
// whether that has cost the connection its seat.
func (a *admission) miss(seat *Seat, now time.Time) bool {
	if !seat.held {
		return false
	}
	if seat.served {
		if a.forgives(now) {
			return false
		}
		if a.hold.Over(now) {
			a.hold.Fail(now)
		}
	}
	seat.held = false
	seat.served = false
	a.crowded = true
	a.vacancies = 0
	a.current.turnedAway = true
	return true
}

// forgives records a miss, and reports whether it belongs to a lone stall.
func (a *admission) forgives(now time.Time) bool {
	if now.Sub(a.lastMiss) >= periodsToForgive*deadlinesPerPeriod*a.deadline {
		a.forgivenUntil = now.Add(a.deadline / 2)
	}
	a.lastMiss = now
	return now.Before(a.forgivenUntil)
}

// reopen lets everyone try again, as when a worker has been added.
func (a *admission) reopen() {
	a.crowded = false
	a.current.turnedAway = false
}

// takeAlarm is true once for each time that connections begin to go without a seat.
func (a *admission) takeAlarm() bool {
	alarm := a.alarm
	a.alarm = false
	return alarm
}
