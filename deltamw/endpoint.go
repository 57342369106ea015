package deltamw

import (
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/link"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/transport"
)

// Endpoint is one end of a connection, with no socket, goroutine or timer. The
// game passes what arrives to Handle, takes messages from Incoming, and sends
// what Outgoing yields, once a tick or whenever Deadline says.
//
// A new Endpoint stays silent until the peer says hello, so a server can keep
// one for every client, old ones included. A client calls Connect.
//
// Every method may be called from any goroutine. To keep packets and messages
// in order, range over Outgoing in one goroutine at a time, and likewise Incoming.
type Endpoint struct {
	config  Config
	limits  *Limits
	catalog *catalog

	mu        sync.Mutex
	lanes     transport.Limits
	path      link.Path
	handshake handshake
	session   *session
	err       error
	farewell  []byte
	// detached is why a Conn has no channel, if it has none.
	detached error
	// unflushed says that the connection ended with something not delivered.
	unflushed bool

	senders   streams[*sender]
	datagrams datagramQueue
	outbox    outbox
	control   controlQueue
	// Where each lane's next packet begins.
	firstSection, firstStream [2]int

	receivers  streams[*receiver]
	waiting    waitingDeltas
	reassembly reassembly
	inbox      inbox

	refusals, requests tally
	stats              Stats
	events             []Event
	scratch            []byte
}

// streams finds a stream by its id, and keeps them in a fixed order, so that a run repeats.
type streams[T any] struct {
	all  []T
	byID map[StreamID]T
}

func (s *streams[T]) add(id StreamID, stream T) {
	if s.byID == nil {
		s.byID = map[StreamID]T{}
	}
	s.all, s.byID[id] = append(s.all, stream), stream
}

// NewEndpoint returns an Endpoint, or an error that wraps ErrConfig.
func NewEndpoint(config Config) (*Endpoint, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	e := &Endpoint{config: config, lanes: config.Lanes, scratch: make([]byte, 0, 2*minPacket)}
	e.limits = &e.config.Limits
	if e.catalog, err = newCatalog(&e.config); err != nil {
		return nil, err
	}
	if e.handshake.unused, err = newInstanceID(config.Rand); err != nil {
		return nil, err
	}
	e.path.Rearm()
	return e, nil
}

// Connect makes this end say hello until it is answered. Both ends may.
func (e *Endpoint) Connect() {
	e.mu.Lock()
	defer e.unlock()
	e.handshake.calling = true
	e.path.Poke()
}

// Connected reports whether the handshake is done and the connection has not ended.
func (e *Endpoint) Connected() bool {
	e.mu.Lock()
	defer e.unlock()
	return e.err == nil && e.session != nil && e.session.confirmedAt != 0
}

// Publish offers the complete state of a [Latest] stream. It copies state and
// never waits: state that has not left yet is replaced. It may be called
// before the handshake is done.
func (e *Endpoint) Publish(stream StreamID, tick uint32, state []byte) error {
	return e.submit(stream, Latest, tick, state)
}

// Post offers a datagram on an [Arrival] stream. It copies the bytes and never
// waits: the oldest datagram is dropped when the queue is full, or when it has
// waited for Limits.PendingAge.
func (e *Endpoint) Post(stream StreamID, tick uint32, datagram []byte) error {
	return e.submit(stream, Arrival, tick, datagram)
}

// Send queues a message on an [Every] stream, which needs a reliable lane. It
// copies the bytes and never waits: when the queue is full it returns ErrQueueFull.
func (e *Endpoint) Send(stream StreamID, message []byte) error {
	return e.submit(stream, Every, 0, message)
}

// Reset opens a new epoch on a stream that this end sends, as after a change
// of map: the next snapshot is full, and nothing older can follow it. It also
// reopens an Every stream after ErrPeerRestarted.
func (e *Endpoint) Reset(stream StreamID) {
	e.mu.Lock()
	defer e.unlock()
	if s := e.senders.byID[stream]; s != nil {
		s.broken = false
		s.resync(ReasonReset)
		e.path.Poke()
	}
}

// Handle takes one packet from the peer, and does not keep it. An error says
// that a message in it was refused, or that the connection has ended, in which
// case it wraps ErrClosed. Loss, reordering and duplicates are not errors.
func (e *Endpoint) Handle(packet []byte, now time.Time) error {
	e.mu.Lock()
	defer e.unlock()
	return e.handlePacket(packet, now)
}

// Incoming yields the messages that have arrived. Their bytes must not be
// changed, and are valid until the loop moves on. Of a Latest stream only the
// newest snapshot is kept for it.
func (e *Endpoint) Incoming() iter.Seq[Message] {
	return func(yield func(Message) bool) { e.incoming(yield) }
}

func (e *Endpoint) incoming(yield func(Message) bool) {
	for more := true; more; {
		e.mu.Lock()
		next, ok := e.inbox.take(e)
		e.unlock()
		more = ok && yield(next.Message)
		next.state.Release()
	}
}

// Outgoing runs the timers and yields the packets to send now. Their bytes are
// valid until the loop moves on. A packet that was yielded counts as sent;
// breaking out of the loop keeps the rest for later.
func (e *Endpoint) Outgoing(now time.Time) iter.Seq[Packet] {
	return func(yield func(Packet) bool) { e.outgoing(now, yield) }
}

func (e *Endpoint) outgoing(now time.Time, yield func(Packet) bool) {
	buf := store.Borrow()
	defer buf.Return()
	for {
		packet, ok := e.next(now, buf, [2]bool{})
		if !ok || !yield(packet) {
			return
		}
	}
}

// Deadline returns when Outgoing next has work to do, unless another call
// comes first. It returns false if there is nothing to wait for.
func (e *Endpoint) Deadline() (time.Time, bool) {
	e.mu.Lock()
	defer e.unlock()
	return e.path.Deadline()
}

// Reattach says that the connection now runs over a new channel with the given
// lanes, and that whatever was on its way may be lost. Streams go on from a
// baseline that both ends hold, and Every messages lose nothing. If the peer
// turns out to have lost its state, each stream starts with a full snapshot.
func (e *Endpoint) Reattach(lanes transport.Limits, now time.Time) error {
	e.mu.Lock()
	defer e.unlock()
	if e.err != nil {
		return e.err
	}
	if err := checkLanes(lanes); err != nil {
		return err
	}
	if lanes.Reliable == 0 && e.outbox.queue.Len() > 0 {
		return fmt.Errorf("messages given to Send are waiting, and need a reliable lane: %w", transport.ErrNoLane)
	}
	e.path.Set(now)
	e.path.Poke()
	e.lanes = lanes
	h := &e.handshake
	h.calledAt, h.sentAt, h.repeats, h.sending.Count, h.sending.Index = 0, 0, 0, 0, 0
	s := e.session
	if s == nil {
		return nil
	}
	e.endSilence()
	s.live, s.pingDue, s.reattachedAt = false, true, e.path.Now
	e.control.clear()
	e.datagrams.clear(e, ReasonStale)
	e.outbox.reattach(e)
	for _, sender := range e.senders.all {
		sender.reattach()
	}
	e.path.RTT, e.path.Window = link.RTT{}, link.Window{}
	return nil
}

// Stats returns the connection's figures so far.
func (e *Endpoint) Stats() Stats {
	e.mu.Lock()
	defer e.unlock()
	stats := e.stats
	for _, s := range e.senders.all {
		stats.PendingRecords += int64(len(s.pending))
		stats.PendingBytes += int64(s.pendingBytes())
	}
	stats.QueuedBytes = int64(e.outbox.cost + e.datagrams.cost)
	stats.Memory = int64(e.memory())
	stats.RTT = e.path.RTT.Smoothed
	return stats
}

// Err returns nil, or why the connection has ended: an error that wraps ErrClosed.
func (e *Endpoint) Err() error {
	e.mu.Lock()
	defer e.unlock()
	return e.err
}

// Close ends the connection and frees what it holds, unsent messages included.
// Outgoing then yields a last packet that tells the peer. Close may be called twice.
func (e *Endpoint) Close() {
	e.mu.Lock()
	defer e.unlock()
	e.end(ErrClosed, "the game closed it")
	e.inbox.clear()
}

func (e *Endpoint) fail(cause error) { e.end(fmt.Errorf("%w: %w", ErrClosed, cause), cause.Error()) }

// end frees all but the messages that the game has yet to take. A reason, if there is one, goes to the peer.
func (e *Endpoint) end(err error, reason string) {
	if e.err != nil {
		return
	}
	flushed, _ := e.flushed()
	e.err, e.unflushed = err, !flushed
	e.prepareFarewell(reason)
	e.outbox.abandon(e)
	e.datagrams.clear(e, 0)
	for _, s := range e.senders.all {
		s.close()
	}
	e.senders, e.handshake.pieces = streams[*sender]{}, nil
	e.forgetIncoming()
	e.report(Event{Kind: EventClosed, Err: err})
	e.path.Poke()
}
