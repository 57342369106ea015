// Package mux puts all that one direction of a link has to say at one time into one datagram.
//
// kcp2k's reliable lane costs 30 bytes for each write and a datagram for each
// ack, which is more than most games' messages. So a Mux sends deltamw's reliable
// packets on the unreliable lane, with a number, and lets their acks ride on
// whatever leaves next. Only what gets lost takes the reliable lane. Beside those
// go deltamw's unreliable packets, and datagrams of the game that gain nothing by coding.
//
// A Mux has no socket, goroutine or clock, so the bridge and a prediction from a
// packet capture run the same code. docs/spec/bridge-protocol.md has its format.
package mux

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"github.com/tickdelta/tickdelta/transport"
)

const (
	// AckHold is how long an ack waits for something to ride on.
	AckHold = 100 * time.Millisecond
	// busyPause is how soon a busy lane is tried again.
	busyPause = 10 * time.Millisecond
	// datagramCost is what IP, UDP and the link's transport add to each message, near enough.
	datagramCost = 34
	// A packet of up to smallPacket bytes, which no datagram of the game has caused, holds only deltamw's acks.
	smallPacket = 32
	// sizedCost is the mark and the length that a small item has when another follows it.
	sizedCost = 2
	// steadyGap is the longest between datagrams that acks can count on.
	steadyGap = 250 * time.Millisecond
)

// Config describes one end. Lanes and Numbered are the same at both.
type Config struct {
	// Lanes are the channel's.
	Lanes transport.Limits
	// Numbered moves reliable packets to the unreliable lane. Without it they pass as they are.
	Numbered bool
	// Offers says that each datagram of the game goes through [Mux.Offer], which tells deltamw's other packets from those.
	Offers bool
	// Send is the channel's. It must not keep the message.
	Send func(lane transport.Lane, message []byte) error
}

// Kind says whose the bytes of a Delivery are.
type Kind uint8

// A packet of either of deltamw's lanes, or a datagram of the game.
const (
	Reliable Kind = iota
	Unreliable
	Bare
)

// Delivery is something that has come from the other end.
type Delivery struct {
	Kind  Kind
	Bytes []byte
}

// Mux is one end of a channel. It is for one goroutine at a time.
type Mux struct {
	cfg      Config
	sender   sender
	receiver receiver

	gauge gauge
	// expected says that the next packet of deltamw carries a datagram of the game.
	expected bool
	// Until rideUntil, acks wait for the game's next datagram, unless this direction is known to gain by coding.
	rideUntil time.Duration

	waiting bundle
	// corks counts the bursts that are under way. pressing says that waiting has more than acks.
	corks    int
	pressing bool
	// holdUntil is when acks go alone, if any wait.
	holdUntil time.Duration
	holding   bool
	// The reliable lane is owed lost segments or an ack. If it was busy, retryAt is the next try.
	owesAck, retrying bool
	retryAt           time.Duration
	// refused has the messages that the unreliable lane was too busy for, until retryAt at the latest.
	// They stay few, since the Mux takes nothing more for that lane meanwhile.
	refused [][]byte

	items   []item
	scratch []byte
}

// New returns a Mux.
func New(cfg Config) *Mux {
	return &Mux{cfg: cfg, sender: sender{rtt: firstRTT}, receiver: receiver{largest: cfg.Lanes.Reliable}}
}

// Limits returns what is left of the channel's lanes for deltamw.
func (m *Mux) Limits() transport.Limits {
	limits := m.cfg.Lanes
	limits.Unreliable -= overhead
	if m.cfg.Numbered {
		limits.Reliable = min(limits.Reliable, window/4*limits.Unreliable)
	}
	return limits
}

// Coding reports whether the game's datagrams go to deltamw at present.
func (m *Mux) Coding() bool { return !m.gauge.bare() }

// Busy reports whether a reliable packet would be refused.
func (m *Mux) Busy() bool { return m.sender.full() }

// Cork begins a burst. What is sent until [Mux.Uncork] shares its datagrams.
func (m *Mux) Cork() { m.corks++ }

// Uncork ends a burst.
func (m *Mux) Uncork() {
	m.corks--
	m.release()
}

// Offer reports whether the Mux has taken a datagram of the game, to send it bare. If not, it goes to deltamw.
func (m *Mux) Offer(now time.Duration, datagram []byte) (taken bool) {
	limit := m.Limits().Unreliable
	cost := len(datagram)
	if !m.pressing && !m.expected {
		cost += datagramCost
	}
	if len(datagram) > limit {
		// It travels in parts either way, so their cost is no loss.
		cost += (len(datagram)/limit + 1) * (datagramCost + smallPacket)
	}
	bare := m.gauge.offer(cost)
	if !m.gauge.gains() {
		m.rideUntil = now + steadyGap
	}
	// deltamw has the queue for a lane that is busy.
	if !bare || len(datagram) > limit || m.congested() {
		m.expected = true
		return false
	}
	m.add(item{mark: markBare, bytes: datagram})
	m.pressing = true
	m.release()
	return true
}

// Send takes a packet of deltamw, as [transport.Channel] does.
func (m *Mux) Send(now time.Duration, lane transport.Lane, packet []byte) error {
	if err := m.Limits().Check(lane, len(packet)); err != nil {
		return err
	}
	switch {
	case lane == transport.Unreliable && m.congested():
		return transport.ErrBusy
	case lane == transport.Unreliable:
		m.addPacket(now, packet)
	case !m.cfg.Numbered:
		return m.cfg.Send(lane, packet)
	case m.sender.full():
		return transport.ErrBusy
	default:
		m.sender.push(packet, m.Limits().Unreliable)
		m.addSegments(now)
	}
	m.release()
	return nil
}

func (m *Mux) addPacket(now time.Duration, packet []byte) {
	carriesGame := m.expected || len(packet) > smallPacket
	// A large packet may be a part of a datagram, whose last part may be tiny.
	m.expected = len(packet) > m.cfg.Lanes.Unreliable/3
	switch bare := m.gauge.bare(); {
	case carriesGame && !bare:
		m.gauge.spend(len(packet) + datagramCost)
	case !carriesGame && bare:
		m.gauge.spend(len(packet) + sizedCost)
	}
	switch {
	case carriesGame || !m.cfg.Offers:
		m.add(item{mark: markPacket, bytes: packet})
		m.pressing = true
	case now < m.rideUntil:
		// deltamw cannot know of the bare datagrams that its acks could ride on, nor that a trial may be in vain.
		m.add(item{mark: markPacket, bytes: packet})
		m.hold(now)
	default:
		m.add(item{mark: markAnswers, bytes: packet})
		m.pressing = true
	}
}

func (m *Mux) addSegments(now time.Duration) {
	for next, ok := m.sender.next(now); ok; next, ok = m.sender.next(now) {
		m.add(next)
		m.pressing = true
	}
}

func (m *Mux) add(next item) {
	if !m.waiting.empty() && m.waiting.sizeWith(next) > m.cfg.Lanes.Unreliable-ackSize {
		m.flush()
	}
	m.waiting.add(next)
}

func (m *Mux) hold(now time.Duration) {
	if !m.holding {
		m.holding = true
		m.holdUntil = now + AckHold
	}
}

func (m *Mux) release() {
	if m.corks == 0 && (m.pressing || m.receiver.urgent) {
		m.flush()
	}
}

func (m *Mux) flush() {
	var ack []byte
	if m.receiver.unacked > 0 {
		m.scratch = m.receiver.appendAck(m.scratch[:0])
		ack = m.scratch
		m.receiver.acked()
	}
	if len(ack)+len(m.waiting.bytes) > m.cfg.Lanes.Unreliable {
		m.transmit(ack)
		ack = nil
	}
	m.pressing = false
	m.holding = false
	if message := m.waiting.take(ack); len(message) > 0 {
		m.transmit(message)
	}
}

// transmit gives the unreliable lane a message. QUIC's is busy after the first few of a burst, so
// the message then waits. A lane that takes segments is never busy for long, and losses there are repaired.
func (m *Mux) transmit(message []byte) {
	taken := len(m.refused) == 0 && m.try(message)
	if !taken && !m.cfg.Numbered {
		m.refused = append(m.refused, bytes.Clone(message))
	}
}

// try ignores other errors than ErrBusy, since Receive hears of a channel that has ended.
func (m *Mux) try(message []byte) (taken bool) {
	return !errors.Is(m.cfg.Send(transport.Unreliable, message), transport.ErrBusy)
}

// congested offers the unreliable lane what it has refused, and reports whether it still does.
func (m *Mux) congested() bool {
	for len(m.refused) > 0 {
		taken := m.try(m.refused[0])
		if !taken {
			return true
		}
		m.refused = slices.Delete(m.refused, 0, 1)
	}
	return false
}

// Receive takes a message of the channel, and appends what it brings. That points into the message, which it may change.
func (m *Mux) Receive(now time.Duration, lane transport.Lane, message []byte, dst []Delivery) (_ []Delivery, err error) {
	if lane == transport.Reliable && !m.cfg.Numbered {
		return append(dst, Delivery{Kind: Reliable, Bytes: message}), nil
	}
	m.items, err = parse(m.items[:0], message)
	for _, each := range m.items {
		dst, err = m.take(now, lane, each, dst)
		if err != nil {
			break
		}
	}
	m.addSegments(now)
	m.repair(now)
	m.release()
	return dst, err
}

func (m *Mux) take(now time.Duration, lane transport.Lane, next item, dst []Delivery) ([]Delivery, error) {
	switch {
	case next.mark == markPacket:
		return append(dst, Delivery{Kind: Unreliable, Bytes: next.bytes}), nil
	case next.mark == markAnswers:
		if m.Coding() {
			// Bare datagrams would have caused none.
			m.gauge.spend(len(next.bytes) + datagramCost)
		}
		return append(dst, Delivery{Kind: Unreliable, Bytes: next.bytes}), nil
	case next.mark == markBare:
		m.gauge.peerRests()
		return append(dst, Delivery{Kind: Bare, Bytes: next.bytes}), nil
	case !m.cfg.Numbered || len(next.bytes) > m.cfg.Lanes.Unreliable:
		return dst, ErrMalformed
	case next.mark == markAck:
		m.sender.acknowledge(now, next)
		return dst, nil
	}
	// Its sender will not repeat a segment again, so the ack for that must not get lost either.
	m.owesAck = m.owesAck || lane == transport.Reliable
	m.hold(now)
	return m.receiver.add(dst, next)
}

// repair gives each lane what it is owed.
func (m *Mux) repair(now time.Duration) {
	send := func(message []byte) bool {
		m.scratch = message
		return !errors.Is(m.cfg.Send(transport.Reliable, message), transport.ErrBusy)
	}
	if m.owesAck {
		sent := send(m.receiver.appendAck(m.scratch[:0]))
		m.owesAck = !sent
	}
	done := m.sender.resend(func(lost item) bool { return send(lost.appendFilling(m.scratch[:0])) })
	congested := m.congested()
	m.retrying = m.owesAck || !done || congested
	m.retryAt = now + busyPause
}

// Deadline returns when [Mux.Tick] must be called, if anything waits.
func (m *Mux) Deadline() (at time.Duration, waiting bool) {
	at, waiting = m.sender.deadline()
	if m.holding && (!waiting || m.holdUntil < at) {
		at, waiting = m.holdUntil, true
	}
	if (m.retrying || len(m.refused) > 0) && (!waiting || m.retryAt < at) {
		at, waiting = m.retryAt, true
	}
	return at, waiting
}

// Tick does what is due.
func (m *Mux) Tick(now time.Duration) {
	if m.holding && now >= m.holdUntil {
		m.flush()
	}
	if at, waiting := m.sender.deadline(); waiting && now >= at {
		m.sender.giveUp()
	}
	m.repair(now)
}

// Close sends what waits, and leaves all that is unacknowledged to the reliable lane, which a closing channel waits for.
func (m *Mux) Close(now time.Duration) {
	m.flush()
	m.sender.abandon()
	m.repair(now)
}
