package plugins

import (
	"bytes"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/plugins/internal/packed"
)

// report is what a receiver tells the sender. It travels as one byte, 1 for
// down, with losses in place of the tick.
type report struct {
	// down asks for snapshots as they are.
	down bool
	// losses counts the snapshots that could not be joined. Unlike down, a change
	// in it shows even if a later report replaces this one on the way.
	losses uint32
}

// receiving is the half of a Link that hands snapshots to the game.
type receiving struct {
	// arrived numbers the snapshots, and settled is the last that was handed on or given up.
	arrived, settled uint64
	ready            *deltamw.Message
	// joined is the last snapshot that was handed on, if it came as fields.
	joined mark

	report
	reported bool
	// pause keeps a plugin that passes its trials and still cannot join from causing gap after gap.
	pause backoff
}

// mark identifies a snapshot. No checksum is zero.
type mark struct{ tick, sum uint32 }

// Handle takes a message from the connection, and reports whether it belongs to
// the Link. If not, it is the game's. Pass messages in the order of their
// arrival, at an end that only publishes too. Handle keeps no bytes, and never waits.
func (l *Link) Handle(m deltamw.Message) bool {
	if m.Stream != l.stream && !l.owns(m.Stream) {
		return false
	}
	defer l.wake()
	l.mu.Lock()
	defer l.mu.Unlock()
	switch paired := l.paired(); {
	case m.Stream == l.stream && paired:
		// This was published before the handshake, and may be older than what
		// comes packed. The sender knows, and answers a report with the newest.
		l.sendReport()
	case m.Stream == l.stream:
		l.in.arrived++
		l.stats.ReceivedWhole++
		l.deliver(l.in.arrived, m.Tick, bytes.Clone(m.Bytes))
	case m.Stream == l.stream+reportOffset:
		l.handleReport(report{down: !bytes.Equal(m.Bytes, []byte{0}), losses: m.Tick})
	case !paired:
		// It was meant for the instance that this end replaced.
		l.sendReport()
	default:
		l.handlePacked(m)
	}
	return true
}

func (l *Link) owns(stream deltamw.StreamID) bool {
	return stream > l.stream && stream-l.stream <= reportOffset
}

// Take returns the newest snapshot that has not been taken yet. Its bytes are the caller's.
func (l *Link) Take() (deltamw.Message, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	m := l.in.ready
	if l.in.ready = nil; m == nil {
		return deltamw.Message{}, false
	}
	return *m, true
}

func (l *Link) handlePacked(m deltamw.Message) {
	in := &l.in
	in.arrived++
	if snapshot, header, ok := packed.AsWhole(m.Bytes); ok {
		// A report that crossed a snapshot makes the sender repeat what has arrived.
		if in.joined.tick == m.Tick && in.joined.sum == packed.Sum(snapshot) {
			in.settled = in.arrived
		} else {
			l.stats.ReceivedWhole++
			l.deliver(in.arrived, m.Tick, bytes.Clone(snapshot))
		}
		if in.down && l.host.try(snapshot[header:], true) && in.pause.over() {
			in.down, in.reported = false, false
		}
	} else if in.down {
		l.lose(nil)
	} else if err := l.join(in.arrived, m); err != nil {
		l.lose(err)
	}
	// A first report corrects what the sender may believe of an earlier instance.
	if !in.reported {
		l.sendReport()
	}
}

func (l *Link) join(number uint64, m deltamw.Message) error {
	j, err := l.host.joinJob(m.Bytes)
	if err != nil {
		return err
	}
	tick := m.Tick
	j.done = func(snapshot []byte, err error) {
		defer l.wake()
		l.mu.Lock()
		defer l.mu.Unlock()
		switch {
		case number <= l.in.settled:
		case err != nil:
			l.lose(err)
		default:
			l.stats.ReceivedSplit++
			l.deliver(number, tick, snapshot)
			l.in.joined = mark{tick, j.sum}
		}
	}
	return l.host.submit(j)
}

func (l *Link) deliver(number uint64, tick uint32, snapshot []byte) {
	l.in.settled, l.in.joined = number, mark{}
	l.in.ready = &deltamw.Message{Stream: l.stream, Delivery: deltamw.Latest, Tick: tick, Bytes: snapshot}
}

// lose gives up every snapshot that is not joined yet, and tells the sender.
func (l *Link) lose(cause error) {
	in := &l.in
	if !in.down {
		in.pause.fail(&l.host.options)
		l.host.options.Logger.Info("asking the peer for snapshots as they are", "stream", l.stream, "error", cause)
	}
	l.stats.Unjoined += in.arrived - in.settled
	in.settled, in.down = in.arrived, true
	in.losses++
	l.sendReport()
}

func (l *Link) sendReport() {
	state := []byte{0}
	if l.in.down {
		state[0] = 1
	}
	// If a limit refuses it, the next snapshot brings another attempt.
	l.in.reported = l.conn.Publish(l.stream+reportOffset, l.in.losses, state) == nil
}
