package simulation

import (
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
)

// keepPace plays on after the network has healed. A link that could carry a Latest
// stream must then do so: at half of its rate or more, and with fresh states.
func (m *match) keepPace() {
	if m.plan.limits[0].Memory != 0 || m.plan.limits[1].Memory != 0 || m.plan.tight || m.plan.pooled {
		return
	}
	// The policy for bulky deltas tries bursts again after at most 16 s.
	warmUp := 2*time.Second + 8*m.roundTrip()
	if m.plan.stateSize > 400 {
		warmUp += 16 * time.Second
	}
	m.plan.tick = max(m.plan.tick, 33*time.Millisecond)
	m.playSteadily(warmUp, func() {})

	const measured = 2 * time.Second
	var updates [2]map[deltamw.StreamID]int
	for i, s := range m.sides {
		updates[i] = map[deltamw.StreamID]int{}
		s.peer().audit.updates = updates[i]
	}
	ticks := m.playSteadily(measured, m.checkAges)
	for i, s := range m.sides {
		for _, st := range s.streams {
			if got := updates[i][st.id]; st.delivery == deltamw.Latest && 2*got < ticks {
				failf("on a good link, stream %d of side %d had %d updates in %d ticks", st.id, i, got, ticks)
			}
		}
	}
}

func (m *match) playSteadily(d time.Duration, eachTick func()) (ticks int) {
	for until := m.now.Add(d); m.now.Before(until); {
		if tick := m.step(); !tick {
			continue
		}
		ticks++
		eachTick()
		for _, s := range m.sides {
			for _, st := range s.streams {
				if st.delivery == deltamw.Latest {
					s.handOver(st)
				}
			}
		}
	}
	return ticks
}

func (m *match) checkAges() {
	// A spawn wave may take a few round trips.
	most := 500*time.Millisecond + 6*m.roundTrip()
	for i, s := range m.sides {
		for _, st := range s.streams {
			shown := s.peer().audit.newest[st.id]
			if st.delivery == deltamw.Latest && (shown == nil || m.now.Sub(shown.at) > most) {
				failf("on a good link, side %d's stream %d is shown more than %v late", i, st.id, most)
			}
		}
	}
}
