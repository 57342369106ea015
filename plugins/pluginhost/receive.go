package pluginhost

import (
	"bytes"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/plugins/internal/packed"
	"github.com/tickdelta/tickdelta/plugins/internal/pool"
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
	seat pool.Seat
	// arrived numbers the snapshots, and settled is the last that was handed on or given up.
	arrived, settled uint64
	ready            *deltamw.Message
	// joined is the last snapshot that was handed on, if it came as fields.
	joined fingerprint
	// cameSplit says that the last packed state to arrive held fields.
	cameSplit bool

	report
	reported bool
	// pause keeps a plugin that passes its trials and still cannot join from causing gap after gap.
	pause pool.Backoff
}

// fingerprint identifies a snapshot. No checksum is zero.
type fingerprint struct{ tick, sum uint32 }

// Handle takes a message from the connection, and reports whether it belongs to
// the Link. If not, it is the game's. Pass messages in the order of their
// arrival, at an end that only publishes too. Handle keeps no bytes. It waits for
// an embedded encoder, and never for a program.
func (l *Link) Handle(m deltamw.Message) bool {
	if !l.takes(m) {
		return false
	}
	if join := l.handle(m); join != nil {
		l.host.convert(*join)
	} else {
		l.wake()
	}
	return true
}

// takes reports whether a message is the Link's. A deltamw.Room can Send on any
// stream, past the Link, and such a message must not be lost.
func (l *Link) takes(m deltamw.Message) bool {
	return m.Delivery != deltamw.Every && (m.Stream == l.stream || l.owns(m.Stream))
}

// owns reports whether a stream is one of the two that the plugin takes besides the game's.
func (l *Link) owns(stream deltamw.StreamID) bool {
	return stream > l.stream && stream-l.stream <= reportOffset
}

// Take returns the newest snapshot that has not been taken yet. Its bytes are the caller's.
func (l *Link) Take() (deltamw.Message, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	m := l.in.ready
	if m == nil {
		return deltamw.Message{}, false
	}
	l.in.ready = nil
	return *m, true
}

// handle returns the job for the plugin, if the message needs one.
func (l *Link) handle(m deltamw.Message) *pool.Job {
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
		return l.handlePacked(m)
	}
	return nil
}

func (l *Link) handlePacked(m deltamw.Message) (join *pool.Job) {
	l.in.arrived++
	snapshot, headerSize, whole := packed.AsWhole(m.Bytes)
	switch {
	case whole:
		l.handleWhole(m.Tick, snapshot, headerSize)
	case l.in.down:
		l.lose(nil)
	default:
		join = l.joinJob(m)
	}
	// Acks are sparse, so a lone whole state would seldom become a baseline, and each
	// later one would be a full snapshot. A report takes its ack along at once.
	becameWhole := whole && l.in.cameSplit
	l.in.cameSplit = !whole
	// A first report corrects what the sender may believe of an earlier instance.
	if !l.in.reported || becameWhole {
		l.sendReport()
	}
	return join
}

func (l *Link) handleWhole(tick uint32, snapshot []byte, headerSize int) {
	in := &l.in
	// A report that crossed a snapshot makes the sender repeat what has arrived.
	if in.joined.tick == tick && in.joined.sum == packed.Sum(snapshot) {
		in.settled = in.arrived
	} else {
		l.stats.ReceivedWhole++
		l.deliver(in.arrived, tick, bytes.Clone(snapshot))
	}
	if !in.down {
		return
	}
	l.host.pool.Try(snapshot[headerSize:], true)
	if !in.pause.Over(time.Now()) {
		return
	}
	if err := l.host.pool.Admit(&in.seat); err == nil {
		in.down, in.reported = false, false
	}
}

// joinJob returns nil, and gives the snapshot up, if the state is malformed.
func (l *Link) joinJob(m deltamw.Message) *pool.Job {
	job, err := l.host.joinJob(m.Bytes)
	if err != nil {
		l.lose(err)
		return nil
	}
	number, expected := l.in.arrived, fingerprint{m.Tick, job.Sum}
	job.Seat = &l.in.seat
	job.Done = func(snapshot []byte, err error) {
		defer l.wake()
		l.mu.Lock()
		defer l.mu.Unlock()
		switch {
		case number <= l.in.settled:
		case err != nil:
			l.lose(err)
		default:
			l.stats.ReceivedSplit++
			l.deliver(number, expected.tick, snapshot)
			l.in.joined = expected
		}
	}
	return &job
}

func (l *Link) deliver(number uint64, tick uint32, snapshot []byte) {
	l.in.settled = number
	l.in.joined = fingerprint{}
	l.in.ready = &deltamw.Message{Stream: l.stream, Delivery: deltamw.Latest, Tick: tick, Bytes: snapshot}
}

// lose gives up every snapshot that is not joined yet, and tells the sender.
func (l *Link) lose(cause error) {
	in := &l.in
	if !in.down {
		in.pause.Fail(time.Now())
		l.host.options.Logger.Info("asking the peer for snapshots as they are", "stream", l.stream, "error", cause)
	}
	l.stats.Unjoined += in.arrived - in.settled
	in.settled = in.arrived
	in.down = true
	in.losses++
	l.sendReport()
}

func (l *Link) sendReport() {
	state := []byte{0}
	if l.in.down {
		state[0] = 1
	}
	// If a limit refuses it, the next snapshot brings another attempt.
	err := l.conn.Publish(l.stream+reportOffset, l.in.losses, state)
	l.in.reported = err == nil
}
