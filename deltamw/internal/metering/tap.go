package metering

import (
	"strconv"
	"sync"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/internal/ipcost"
	"github.com/tickdelta/tickdelta/transport"
)

// Direction says which way something went, as seen from this end.
type Direction uint8

// The two directions.
const (
	Sent Direction = iota
	Received
)

// Tap counts one connection for a [Meter].
// Its methods may be called from any goroutine. Those of a nil Tap do nothing.
type Tap struct {
	meter  *Meter
	opened time.Time

	mu     sync.Mutex
	closed bool
	// stateLane is the lane of Latest and Arrival messages: the unreliable one, once that has carried a packet.
	stateLane   transport.Lane
	wire, plain ipcost.Counter
	streams     [2]tally
	types       [2]tally
	recording   *recording
	// writeTimer is set while the recording may have frames that are not in their files.
	writeTimer *time.Timer
}

// Open starts counting a connection, until the Tap is closed. A nil Meter returns a nil Tap.
func (m *Meter) Open() *Tap {
	if m == nil {
		return nil
	}
	link := m.config.Link
	t := &Tap{meter: m, opened: time.Now(), wire: ipcost.NewCounter(link), plain: ipcost.NewCounter(link)}
	for direction := range t.streams {
		t.streams[direction].labels = &m.streams[direction]
		t.types[direction].labels = &m.types[direction]
	}
	if m.recorder != nil {
		t.recording = m.recorder.start()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.taps[t] = struct{}{}
	return t
}

// Packet counts what the transport was given, or has delivered.
func (t *Tap) Packet(direction Direction, lane transport.Lane, size int) {
	if t.lockIfOpen() {
		defer t.mu.Unlock()
		if lane == transport.Unreliable {
			t.stateLane = lane
		}
		t.wire.Add(time.Since(t.opened), int(direction), lane, size)
	}
}

// Plain counts a packet that the transport would have carried without tickdelta.
func (t *Tap) Plain(direction Direction, lane transport.Lane, size int) {
	if t.lockIfOpen() {
		defer t.mu.Unlock()
		t.plain.Add(time.Since(t.opened), int(direction), lane, size)
	}
}

// plainMessage is Plain for a game that would have packed the messages of a tick together.
func (t *Tap) plainMessage(direction Direction, message deltamw.Message) {
	if !t.lockIfOpen() {
		return
	}
	defer t.mu.Unlock()
	lane := t.stateLane
	if message.Delivery == deltamw.Every {
		lane = transport.Reliable
	}
	t.plain.Join(time.Since(t.opened), int(direction), lane, len(message.Bytes))
}

// Message counts one of the game's messages under its stream and its type, and
// records it. wireBytes is its share of the coded bytes.
func (t *Tap) Message(direction Direction, message deltamw.Message, wireBytes float64) {
	if !t.lockIfOpen() {
		return
	}
	defer t.mu.Unlock()
	count := Count{Messages: 1, Bytes: uint64(len(message.Bytes)), WireBytes: wireBytes}
	var digits [5]byte
	t.streams[direction].add(string(strconv.AppendUint(digits[:0], uint64(message.Stream), 10)), count)
	if typeOf := t.meter.config.Type; typeOf != nil {
		t.types[direction].add(typeOf(message), count)
	}
	if t.recording == nil {
		return
	}
	t.recording.add(time.Since(t.opened), direction, message)
	if t.writeTimer == nil {
		t.writeTimer = time.AfterFunc(writeAge, t.writeRecording)
	}
}

func (t *Tap) writeRecording() {
	if t.lockIfOpen() {
		defer t.mu.Unlock()
		t.writeTimer = nil
		t.recording.write()
	}
}

// Flows returns the figures of this connection alone.
func (t *Tap) Flows() Flows {
	var flows Flows
	if t == nil {
		return flows
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	wire := t.wire.Costs()
	plain := t.plain.Costs()
	for d := range flows {
		flows[d] = Flow{Wire: wire[d], Plain: plain[d], Streams: t.streams[d].snapshot(), Types: t.types[d].snapshot()}
	}
	return flows
}

// Close completes the connection's traces. Its figures stay in the Meter's. Close may be called twice.
func (t *Tap) Close() {
	if !t.lockIfOpen() {
		return
	}
	t.closed = true
	t.wire.Settle()
	t.plain.Settle()
	if t.writeTimer != nil {
		t.writeTimer.Stop()
	}
	if t.recording != nil {
		t.recording.close()
	}
	t.mu.Unlock()
	t.meter.retire(t)
}

func (t *Tap) lockIfOpen() bool {
	if t == nil {
		return false
	}
	t.mu.Lock()
	if t.closed {
		t.mu.Unlock()
		return false
	}
	return true
}
