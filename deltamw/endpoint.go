package deltamw

import (
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/env"
	"github.com/tickdelta/tickdelta/deltamw/internal/path"
	"github.com/tickdelta/tickdelta/deltamw/internal/recv"
	"github.com/tickdelta/tickdelta/deltamw/internal/send"
	"github.com/tickdelta/tickdelta/deltamw/internal/session"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/terms"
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
// Offering and taking messages, and reading figures, never wait for a codec.
type Endpoint struct {
	// turn is held for the whole of each call that moves the protocol on. mu guards all
	// that follows, and such a call lets go of it while a codec or the Install hook runs.
	turn, mu sync.Mutex
	// inTurn says that some call holds turn.
	inTurn bool

	env     env.Env
	journal journal
	catalog *terms.Catalog

	handshake session.Handshake
	budget    session.Budget
	sender    *send.Sender
	inbox     recv.Inbox
	// session and receiver are nil until the handshake is done.
	session  *session.Session
	receiver *recv.Receiver
	hooks    recv.Hooks
	packets  packetBuilder

	// watched says that the game or the channel notices a dead peer.
	watched bool
	// detached is why a Conn has no channel, if it has none.
	detached error

	// err is why the connection has ended, and unflushed says that something was not delivered then.
	err       error
	unflushed bool
}

// NewEndpoint returns an Endpoint, or an error that wraps ErrConfig.
func NewEndpoint(config Config) (*Endpoint, error) { return newEndpoint(config, false) }

// newEndpoint is told whether the channel reads short length frames.
func newEndpoint(config Config, shortFrames bool) (*Endpoint, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	e := &Endpoint{watched: config.Watched}
	e.journal = journal{clock: &e.env.Clock, onEvent: config.OnEvent, onMessage: config.OnMessage}
	e.env = env.Env{
		Path: path.New(), Limits: terms.Limits(config.Limits), Lanes: config.Lanes,
		Account: store.NewAccount(config.Limits.Memory, config.Pool.shared()),
		Sink:    &e.journal, Observed: config.OnMessage != nil, Lock: &e.mu,
	}
	e.catalog, err = terms.NewCatalog(config.wishes(&e.env.Limits, shortFrames))
	if err != nil {
		return nil, err
	}
	e.handshake, err = session.NewHandshake(&e.env, e.catalog, config.Rand)
	if err != nil {
		return nil, err
	}
	e.budget = session.NewBudget(&e.env)
	e.sender = send.New(&e.env, config.senderOptions(e.catalog))
	e.inbox = recv.NewInbox(&e.env)
	e.hooks = recv.Hooks{Install: config.installHook(), Refused: e.refuseParked}
	return e, nil
}

// lock and unlock enclose a call that only offers or takes messages, or reads.
func (e *Endpoint) lock() { e.mu.Lock() }

func (e *Endpoint) unlock() {
	if e.inTurn {
		// This may be a call from within the Install hook, where OnEvent could not call back.
		e.mu.Unlock()
		return
	}
	e.journal.unlockAndTell(&e.mu)
}

// beginTurn and endTurn enclose a call that moves the protocol on.
func (e *Endpoint) beginTurn() {
	e.turn.Lock()
	e.enterTurn()
}

// tryTurn begins a turn unless another is under way.
func (e *Endpoint) tryTurn() (began bool) {
	began = e.turn.TryLock()
	if began {
		e.enterTurn()
	}
	return began
}

func (e *Endpoint) enterTurn() {
	e.mu.Lock()
	e.inTurn = true
}

func (e *Endpoint) endTurn() {
	e.inTurn = false
	e.turn.Unlock()
	e.unlock()
}

// Connect makes this end say hello until it is answered. Both ends may.
func (e *Endpoint) Connect() {
	e.lock()
	defer e.unlock()
	e.handshake.Call()
	e.env.Poke()
}

// Connected reports whether the handshake is done and the connection has not ended.
func (e *Endpoint) Connected() bool {
	e.lock()
	defer e.unlock()
	return e.connected()
}

func (e *Endpoint) connected() bool { return e.err == nil && e.session != nil && e.session.Confirmed() }

// Handle takes one packet from the peer, and does not keep it. An error says
// that a message in it was refused, or that the connection has ended, in which
// case it wraps ErrClosed. Loss, reordering and duplicates are not errors.
func (e *Endpoint) Handle(packet []byte, now time.Time) error {
	e.beginTurn()
	defer e.endTurn()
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
		e.lock()
		next, ok := e.inbox.Take()
		e.unlock()
		more = ok && yield(messageOf(next.Message))
		next.Release()
	}
}

// Outgoing runs the timers and yields the packets to send now. Their bytes are
// valid until the loop moves on. A packet that was yielded counts as sent;
// breaking out of the loop keeps the rest for later.
//
// Any time will do for now, as long as the game keeps to one clock. If that clock is set
// back, the Endpoint's timers go on from where they were.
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
		// Another goroutine may have passed a later time meanwhile.
		now = time.Time{}
	}
}

// Deadline returns when Outgoing next has work to do, unless another call
// comes first. It returns false if there is nothing to wait for.
func (e *Endpoint) Deadline() (time.Time, bool) {
	e.lock()
	defer e.unlock()
	return e.env.Deadline()
}

// Reattach says that the connection now runs over a new channel with the given
// lanes, and that whatever was on its way may be lost. Streams go on from a
// baseline that both ends hold, and Every messages lose nothing. If the peer
// turns out to have lost its state, each stream starts with a full snapshot.
func (e *Endpoint) Reattach(lanes transport.Limits, now time.Time) error {
	e.beginTurn()
	defer e.endTurn()
	return e.reattach(lanes, now)
}

func (e *Endpoint) reattach(lanes transport.Limits, now time.Time) error {
	if e.err != nil {
		return e.err
	}
	if err := checkLanes(lanes); err != nil {
		return err
	}
	if lanes.Reliable == 0 && e.sender.HasEveryMessages() {
		return fmt.Errorf("messages given to Send are waiting, and need a reliable lane: %w", transport.ErrNoLane)
	}
	e.env.Set(now)
	e.env.Poke()
	e.env.Lanes = lanes
	e.handshake.Reattach()
	if e.session == nil {
		return nil
	}
	e.journal.reattachedAt = e.env.Now()
	e.session.Reattach()
	e.sender.Reattach()
	e.env.Forget()
	return nil
}

// Err returns nil, or why the connection has ended: an error that wraps ErrClosed.
func (e *Endpoint) Err() error {
	e.lock()
	defer e.unlock()
	return e.err
}

// Close ends the connection and frees what it holds, but for the messages that
// [Endpoint.Undelivered] returns. Outgoing then yields a last packet that tells the
// peer. Close may be called twice.
func (e *Endpoint) Close() { e.CloseWith("") }

// CloseWith is Close, and gives the peer a reason, which it finds in a [*CloseError].
// Only the first 118 bytes of the reason are sent.
func (e *Endpoint) CloseWith(reason string) {
	if reason == "" {
		reason = "the game closed it"
	}
	e.beginTurn()
	defer e.endTurn()
	e.end(ErrClosed, reason)
	e.inbox.Clear()
}

// Undelivered returns the messages given to Send that will not be sent any more, because the
// connection has ended or the peer has restarted, and that the peer's game is not known to
// have taken. They are in the order of sending, their bytes are the caller's, and each is
// returned only once. The peer's game may have taken the earliest of them after all, if its
// receipt was lost. If the peer restarts again and more messages are lost, they replace
// any that the game has not taken back yet.
func (e *Endpoint) Undelivered() []Message {
	e.lock()
	defer e.unlock()
	var messages []Message
	for _, message := range e.sender.TakeUndelivered() {
		messages = append(messages, messageOf(message))
	}
	return messages
}

// fail ends the connection for a cause, if there is one, or for one that a part has reported.
func (e *Endpoint) fail(cause error) {
	if cause == nil {
		cause = e.journal.failure
	}
	if cause == nil || e.err != nil {
		return
	}
	if e.detached != nil && (errors.Is(cause, ErrPeerGone) || errors.Is(cause, ErrNotTickdelta)) {
		// Only as text, or callers that go on after ErrDetached would never stop.
		cause = fmt.Errorf("%w, after %s", cause, e.detached.Error())
	}
	e.end(fmt.Errorf("%w: %w", ErrClosed, cause), cause.Error())
}

// end frees all but the messages that the game has yet to take. A reason, if there is one, goes to the peer.
func (e *Endpoint) end(err error, reason string) {
	if e.err != nil {
		return
	}
	flushed, _ := e.sender.Flushed()
	e.err = err
	e.unflushed = !flushed
	e.prepareFarewell(reason)
	e.sender.Close()
	if e.receiver != nil {
		e.receiver.Close()
	}
	e.env.Account.LeavePool()
	e.journal.add(Event{Kind: EventClosed, Err: err})
	e.env.Poke()
}
