// Package runner drives a [deltamw.Endpoint] for a game that has its own message ids and
// router. The game sets one message id aside for tickdelta. It passes each message that
// arrives under that id to [Runner.Handle], and supplies a function that sends a message
// under it. The Runner does the rest: it sends the Endpoint's packets, keeps its timers, and
// falls back to the game's own messages for a peer without tickdelta.
package runner

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/internal/metering"
	"github.com/tickdelta/tickdelta/deltamw/traffic"
	"github.com/tickdelta/tickdelta/internal/burst"
	"github.com/tickdelta/tickdelta/transport"
)

// Config sets up a [Runner]. Only Send is required.
type Config struct {
	// Endpoint configures the protocol. Set its Lanes to describe what the game's messages
	// really travel on, and set Watched if the game has a timeout of its own for a dead
	// peer.
	Endpoint deltamw.Config

	// Send puts one packet on the game's connection, and must not keep the packet's bytes.
	// It runs on the Runner's goroutine and may block. An error ends the Runner.
	Send func(deltamw.Packet) error

	// Receive gets each message from the peer, and must not keep the message's bytes. It
	// runs within [Runner.Handle], so these messages stay in order with the game's other
	// messages. Without Receive, the peer's messages are discarded.
	Receive func(deltamw.Message)

	// Fallback, if set, gets what is given to Publish, Post and Send until the handshake is
	// done. A peer without tickdelta never completes the handshake, so Fallback gets
	// everything for such a peer. It should send the message as the game did before it had
	// tickdelta. It runs on the caller's goroutine, and its error is the caller's result.
	// Without Fallback, messages wait for the handshake.
	Fallback func(deltamw.Message) error

	// Meter, if set, counts the connection's traffic.
	Meter *traffic.Meter
}

// Runner is an Endpoint with a goroutine that sends its packets. Its methods may
// be called from any goroutine.
type Runner struct {
	config Config
	end    *deltamw.Endpoint
	tap    *metering.Tap
	writes burst.Detector

	wake    chan struct{}
	closing chan struct{}
	stop    func()
	done    chan struct{}
	// handling keeps messages in order when several goroutines call Handle.
	handling sync.Mutex

	mu      sync.Mutex
	sendErr error
	// upgraded is set once the handshake is done. Nothing falls back after that, or it could overtake.
	upgraded bool
}

// Server returns a Runner that sends no packet until the peer says hello. So a server can
// keep a Runner for every client, also for those without tickdelta.
func Server(config Config) (*Runner, error) {
	if config.Send == nil {
		return nil, fmt.Errorf("%w: runner.Config.Send is nil", deltamw.ErrConfig)
	}
	tap := (*metering.Meter)(config.Meter).Open()
	end, err := deltamw.NewEndpoint(tap.Observe(config.Endpoint))
	if err != nil {
		tap.Close()
		return nil, err
	}
	r := &Runner{
		config:  config,
		end:     end,
		tap:     tap,
		wake:    make(chan struct{}, 1),
		closing: make(chan struct{}),
		done:    make(chan struct{}),
	}
	r.stop = sync.OnceFunc(func() { close(r.closing) })
	go r.pump()
	return r, nil
}

// Client returns a Runner that says hello at once, so the server must either know
// tickdelta's message id or ignore it. Without an answer the Runner ends after
// Limits.Silence, but goes on passing messages to Config.Fallback until Close.
func Client(config Config) (*Runner, error) {
	r, err := Server(config)
	if err != nil {
		return nil, err
	}
	r.end.Connect()
	r.Wake()
	return r, nil
}

// Handle takes one packet from the peer, and passes the messages that it completes
// to Config.Receive. Its errors are those of [deltamw.Endpoint.Handle]: only one
// that wraps deltamw.ErrClosed is final.
func (r *Runner) Handle(packet deltamw.Packet) error {
	r.handling.Lock()
	defer r.handling.Unlock()
	defer r.Wake()
	r.tap.Packet(metering.Received, packet.Lane, len(packet.Bytes))
	err := r.end.Handle(packet.Bytes, time.Now())
	r.noteUpgrade()
	for message := range r.end.Incoming() {
		if r.config.Receive != nil {
			r.config.Receive(message)
		}
	}
	return r.explain(err)
}

// Publish is [deltamw.Endpoint.Publish]: complete state, which may be skipped for newer.
func (r *Runner) Publish(stream deltamw.StreamID, tick uint32, state []byte) error {
	if r.fallsBack() {
		return r.fallBack(deltamw.Message{Stream: stream, Delivery: deltamw.Latest, Tick: tick, Bytes: state})
	}
	return r.submit(func() error { return r.end.Publish(stream, tick, state) })
}

// Post is [deltamw.Endpoint.Post]: a datagram, which may be lost.
func (r *Runner) Post(stream deltamw.StreamID, tick uint32, datagram []byte) error {
	if r.fallsBack() {
		return r.fallBack(deltamw.Message{Stream: stream, Delivery: deltamw.Arrival, Tick: tick, Bytes: datagram})
	}
	return r.submit(func() error { return r.end.Post(stream, tick, datagram) })
}

// Send is [deltamw.Endpoint.Send]: a message that must arrive, in order.
func (r *Runner) Send(stream deltamw.StreamID, message []byte) error {
	if r.fallsBack() {
		return r.fallBack(deltamw.Message{Stream: stream, Delivery: deltamw.Every, Bytes: message})
	}
	return r.submit(func() error { return r.end.Send(stream, message) })
}

// Endpoint returns the Runner's Endpoint, for its statistics or to join a Room. Only the
// Runner may call its Handle, Incoming and Outgoing. After giving the Endpoint something to
// send, directly or through a Room, call [Runner.Wake].
func (r *Runner) Endpoint() *deltamw.Endpoint { return r.end }

// Wake makes the Runner send what was given to its Endpoint directly or through a Room. It
// never waits. The Runner's own Publish, Post and Send need no Wake.
func (r *Runner) Wake() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// Done returns a channel that is closed once the Runner has ended. From then on the Runner
// does not call Config.Send.
func (r *Runner) Done() <-chan struct{} { return r.done }

// Err returns nil, or why the Runner has ended: an error that wraps deltamw.ErrClosed.
func (r *Runner) Err() error { return r.explain(r.end.Err()) }

// Close sends the packets that are ready, tells the peer if it has tickdelta, and waits for
// the Runner's goroutine. Config.Send runs on that goroutine, and so must not call Close.
// The game's connection stays open. Close may be called twice.
func (r *Runner) Close() {
	r.stop()
	<-r.done
}

func (r *Runner) noteUpgrade() {
	connected := r.end.Connected()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.upgraded = r.upgraded || connected
}

func (r *Runner) fallsBack() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.config.Fallback != nil && !r.upgraded
}

func (r *Runner) fallBack(message deltamw.Message) error {
	if err := r.Err(); err != nil && !r.outlivesHello(err) {
		return err
	}
	if err := r.config.Fallback(message); err != nil {
		return err
	}
	r.tap.Packet(metering.Sent, transport.Reliable, len(message.Bytes))
	r.tap.Plain(metering.Sent, transport.Reliable, len(message.Bytes))
	r.tap.Message(metering.Sent, message, float64(len(message.Bytes)))
	return nil
}

// outlivesHello reports whether the Runner has ended only because an old server left its hello unanswered.
func (r *Runner) outlivesHello(end error) bool {
	return !r.isClosing() && (errors.Is(end, deltamw.ErrPeerGone) || errors.Is(end, deltamw.ErrNotTickdelta))
}

func (r *Runner) isClosing() bool {
	select {
	case <-r.closing:
		return true
	default:
		return false
	}
}

// submit gives the Endpoint work, unless Close is sending the last of it and would never be done.
func (r *Runner) submit(offer func() error) error {
	if r.isClosing() {
		return cmp.Or(r.Err(), deltamw.ErrClosed)
	}
	if err := offer(); err != nil {
		return r.explain(err)
	}
	r.writes.Wrote()
	r.Wake()
	return nil
}

// explain adds the cause to the Endpoint's end, if that came of a failed Send.
func (r *Runner) explain(err error) error {
	if !errors.Is(err, deltamw.ErrClosed) {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sendErr != nil {
		return fmt.Errorf("%w: sending: %w", deltamw.ErrClosed, r.sendErr)
	}
	return err
}

// A Room that publishes faster than Config.Send sends must not keep the pump from
// closing. So the pump sends this many packets at a time.
const (
	maxBurst  = 64
	lastBurst = 1 << 14
)

func (r *Runner) pump() {
	defer close(r.done)
	defer r.tap.Close()
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for {
		if sent := r.flush(maxBurst); !sent {
			return
		}
		if r.end.Err() != nil {
			// The farewell may have become ready after the pass above.
			r.flush(lastBurst)
			return
		}
		if deadline, ok := r.end.Deadline(); ok {
			timer.Reset(time.Until(deadline))
		} else {
			timer.Stop()
		}
		select {
		case <-r.wake:
			r.writes.Wait()
		case <-timer.C:
		case <-r.closing:
			if sent := r.flush(lastBurst); !sent {
				return
			}
			r.end.Close()
		}
	}
}

// flush sends up to most of the packets that are due, and reports whether Config.Send took them all.
func (r *Runner) flush(most int) bool {
	for range most {
		sent, err := r.sendNext()
		if err != nil {
			r.fail(err)
			return false
		}
		if !sent {
			break
		}
	}
	return true
}

// sendNext reads the time anew for each packet, since Config.Send may have blocked for long.
func (r *Runner) sendNext() (sent bool, err error) {
	for packet := range r.end.Outgoing(time.Now()) {
		if err := r.config.Send(packet); err != nil {
			return false, err
		}
		r.tap.Packet(metering.Sent, packet.Lane, len(packet.Bytes))
		sent = true
		break
	}
	return sent, nil
}

func (r *Runner) fail(sendErr error) {
	if r.end.Err() != nil {
		return
	}
	r.mu.Lock()
	r.sendErr = sendErr
	r.mu.Unlock()
	r.end.Close()
}
