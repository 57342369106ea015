package simulation

import (
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
)

// keepPace plays on after the network has healed. A link that could carry a Latest
// stream must then do so: at half of its rate or more, and with fresh states.
func (m *match) keepPace() {
	if m.plan.cramped {
		m.keepArriving()
	}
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

	// A spawn wave holds a stream up for a few round trips, which must not be all that is measured.
	measured := 2*time.Second + 8*m.roundTrip()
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

// keepArriving plays on with too little memory. Calls may be refused, but what is
// accepted must arrive while the game goes on publishing, and without a flood of resyncs.
func (m *match) keepArriving() {
	m.plan.tick = 100 * time.Millisecond
	sender := m.sides[0]
	m.playSteadily(time.Second, func() {})
	accepted := map[deltamw.StreamID]*entry{}
	for _, st := range sender.streams {
		accepted[st.id] = st.newest
	}
	before := sender.end.Stats().Resyncs.Total()
	played := 5*time.Second + 20*m.roundTrip()
	m.playSteadily(played, func() {})
	for id, e := range accepted {
		if shown := sender.peer().audit.newest[id]; e != nil && (shown == nil || shown.serial < e.serial) {
			failf("short of memory, stream %d showed nothing as new as a state accepted %v ago", id, played)
		}
	}
	if resyncs := sender.end.Stats().Resyncs.Total() - before; resyncs > uint64(len(accepted)*(5+int(played/time.Second))) {
		failf("short of memory, %d streams had %d resyncs in %v", len(accepted), resyncs, played)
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
