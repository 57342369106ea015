package simulation

import (
	"bytes"
	"slices"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
)

// entry is a message that the game handed over, as the peer should get it.
type entry struct {
	stream deltamw.StreamID
	bytes  []byte
	// serial counts the stream's messages, and resets its calls of Reset, both across restarts.
	serial, resets int
	// session counts the sender's sessions. Every messages go missing only where it changes.
	session int
	at      time.Time
	// tick is what an Every message should arrive with.
	tick uint32
	// after, if set, is the number of the ledger's Every messages that must come first.
	after int
	// ordered marks an input of a redundant stream.
	ordered bool
}

type stamp struct {
	stream deltamw.StreamID
	tick   uint32
}

// ledger has all that one side's game ever handed over.
type ledger struct {
	ticks map[stamp]*entry
	every []*entry
	// session counts the side's sessions.
	session int
}

// audit compares what one life of a receiver gets with the sender's ledger.
type audit struct {
	ledger *ledger
	newest map[deltamw.StreamID]*entry
	seen   map[*entry]bool
	// places has each place in the ledger that the next Every message could have,
	// since equal messages cannot be told apart. It is nil before the first.
	places []int
	// updates, if set, counts the messages of each stream.
	updates map[deltamw.StreamID]int
}

func newAudit(l *ledger) *audit {
	return &audit{ledger: l, newest: map[deltamw.StreamID]*entry{}, seen: map[*entry]bool{}}
}

// exact checks a message against what was published for its tick.
func (a *audit) exact(m deltamw.Message) *entry {
	if m.Delivery == deltamw.Every {
		return nil
	}
	e := a.ledger.ticks[stamp{m.Stream, m.Tick}]
	if e == nil || !bytes.Equal(e.bytes, m.Bytes) {
		failf("wrong state: tick %d of stream %d is not what was published", m.Tick, m.Stream)
	}
	return e
}

func (a *audit) take(m deltamw.Message) {
	e := a.exact(m)
	if e == nil {
		a.takeEvery(m)
		return
	}
	newest := a.newest[m.Stream]
	if newest == nil {
		newest = e
	}
	switch {
	case e.resets < newest.resets:
		failf("R13: tick %d of stream %d dates from before a Reset, and came after it", m.Tick, m.Stream)
	case m.Delivery == deltamw.Latest && e.serial < newest.serial:
		failf("R9: tick %d of stream %d came after a newer one", m.Tick, m.Stream)
	case e.ordered && e.serial < newest.serial:
		failf("R29: input %d of stream %d came after a newer one", m.Tick, m.Stream)
	case e.after > 0 && !a.restarted(e) && (a.places == nil || slices.Max(a.places) < e.after):
		failf("R26: tick %d of stream %d came before a message that was sent earlier", m.Tick, m.Stream)
	case m.Delivery == deltamw.Arrival && a.seen[e]:
		failf("R6: datagram %d of stream %d came twice", m.Tick, m.Stream)
	case m.Delivery == deltamw.Arrival && m.Late != (e.serial < newest.serial) && e.session == newest.session:
		failf("R9: datagram %d of stream %d has Late = %v", m.Tick, m.Stream, m.Late)
	}
	if a.updates != nil {
		a.updates[m.Stream]++
	}
	a.seen[e] = true
	if e.serial >= newest.serial {
		a.newest[m.Stream] = e
	}
}

// restarted reports whether the session of an entry has ended, and with it the messages before the entry.
func (a *audit) restarted(e *entry) bool { return e.session != a.ledger.session }

func (a *audit) takeEvery(m deltamw.Message) {
	every, from := a.ledger.every, 0
	if a.places != nil {
		from = slices.Min(a.places)
	}
	var places []int
	for i := from; i < len(every); i++ {
		opensSession := i == 0 || every[i].session != every[i-1].session
		if (opensSession || slices.Contains(a.places, i)) && every[i].stream == m.Stream && every[i].tick == m.Tick && bytes.Equal(every[i].bytes, m.Bytes) {
			places = append(places, i+1)
		}
	}
	if places == nil {
		failf("R10: after %d Every messages came one of stream %d that is not the next", from, m.Stream)
	}
	a.places = places
}

// hasAllOf reports whether every Every message of a session has come.
func (a *audit) hasAllOf(session int) bool {
	every := a.ledger.every
	return len(every) == 0 || every[len(every)-1].session != session || slices.Contains(a.places, len(every))
}
