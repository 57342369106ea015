package compare

import (
	"time"

	"github.com/tickdelta/tickdelta/internal/bench"
	"github.com/tickdelta/tickdelta/internal/ipcost"
	"github.com/tickdelta/tickdelta/transport"
)

// The ends, and the directions in which they send.
const (
	sender = iota
	receiver
)

const (
	// lead is how long before the first message the ends connect.
	lead = 300 * time.Millisecond
	// A timeline has steps of at least a second, so that each holds several ticks.
	maxSteps = 120
)

// ledger takes down what one way costs. Its times count from the first message.
type ledger struct {
	lane    transport.Lane
	length  time.Duration
	counter ipcost.Counter
	cpu     [2]time.Duration
	skipped int

	timeline []uint64
	// booked is the IP bytes that the timeline has.
	booked uint64
}

func newLedger(s *script) *ledger {
	steps := min(max(s.length/time.Second, 1), maxSteps)
	return &ledger{lane: s.Lane, length: s.length, counter: ipcost.NewCounter(s.costs), timeline: make([]uint64, steps)}
}

// packet counts one on the game's own lane.
func (l *ledger) packet(at time.Duration, from, size int) { l.packetOn(l.lane, at, from, size) }

func (l *ledger) packetOn(lane transport.Lane, at time.Duration, from, size int) {
	// The counter wants no time before zero.
	l.counter.Add(at+time.Minute, from, lane, size)
	l.book(at)
}

func (l *ledger) book(at time.Duration) {
	costs := l.counter.Costs()
	total := costs[sender].Bytes + costs[receiver].Bytes
	step := int(max(at, 0) * time.Duration(len(l.timeline)) / max(l.length, time.Second))
	l.timeline[min(step, len(l.timeline)-1)] += total - l.booked
	l.booked = total
}

// work charges an end for the processor's time.
func (l *ledger) work(end int, do func() error) error {
	took, err := bench.Time(do)
	l.cpu[end] += took
	return err
}

func (l *ledger) close() Outcome {
	l.counter.Settle()
	l.book(l.length)
	costs := l.counter.Costs()
	return Outcome{
		Cost:        Cost{Datagrams: costs[sender].Datagrams + costs[receiver].Datagrams, Bytes: l.booked},
		Forward:     Cost(costs[sender]),
		Back:        Cost(costs[receiver]),
		SenderCPU:   l.cpu[sender],
		ReceiverCPU: l.cpu[receiver],
		Skipped:     l.skipped,
		Timeline:    l.timeline,
	}
}
