package session

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"time"

	"github.com/tickdelta/tickdelta/internal/waitgroup"
	"github.com/tickdelta/tickdelta/transport"
)

const (
	// After a failure the next attempt waits, for twice as long each time.
	firstPause = 100 * time.Millisecond
	lastPause  = time.Second
	// overlapAfter is when an attempt without an answer is joined by another. A
	// transport's own retries grow ever rarer, and would miss the link's return.
	overlapAfter = 1500 * time.Millisecond
	// greetingTimeout is enough for a handshake and a greeting with a round trip of a second.
	greetingTimeout = 5 * time.Second
	// repeatEvery is the pace of greetings on a channel without a reliable lane.
	repeatEvery = 250 * time.Millisecond
	// maxStrays is how many datagrams that are no answer an attempt overlooks, since they may be
	// damaged, or left over from an earlier channel. More come from a server without sessions.
	maxStrays = 3
	// steadyAfter is the age from which a link's break is no reason to pause.
	steadyAfter = 5 * time.Second
)

// dialer makes attempts, with back-off, until the server has answered one.
type dialer struct {
	dial     DialFunc
	token    token
	pause    time.Duration
	attempts waitgroup.Group
}

type outcome struct {
	link  *link
	token token
	err   error
}

func (d *dialer) connect(ctx context.Context) (*link, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	outcomes := make(chan outcome)
	next := time.NewTimer(d.backOff())
	defer next.Stop()
	lastErr := errors.New("the server has not answered")
	for {
		select {
		case <-next.C:
			proof := d.token
			d.attempts.Go(func() { d.attempt(ctx, proof, outcomes) })
			next.Reset(overlapAfter)
		case result := <-outcomes:
			if result.err == nil {
				d.token = result.token
				return result.link, nil
			}
			if d.isFinal(result.err) {
				return nil, result.err
			}
			lastErr = result.err
			next.Reset(d.backOff())
		case <-ctx.Done():
			return nil, fmt.Errorf("session: dialling: %w: %w", ctx.Err(), lastErr)
		}
	}
}

// isFinal lets a session that exists outlast a stranger on its server's address.
func (d *dialer) isFinal(err error) bool {
	return errors.Is(err, ErrRefused) || errors.Is(err, ErrFull) || errors.Is(err, ErrNotSession) && d.token == token{}
}

// backOff returns the next pause. Its jitter spreads the clients of a server that they all lost at once.
func (d *dialer) backOff() time.Duration {
	pause := d.pause
	d.pause = min(max(2*pause, firstPause), lastPause)
	return pause - mathrand.N(pause/2+1)
}

// forgive ends the back-off if the link that began at this time has lasted.
func (d *dialer) forgive(started time.Time) {
	if time.Since(started) >= steadyAfter {
		d.pause = 0
	}
}

func (d *dialer) attempt(race context.Context, proof token, outcomes chan<- outcome) {
	ctx, cancel := context.WithTimeout(race, greetingTimeout)
	defer cancel()
	channel, err := d.dial(ctx)
	result := outcome{err: err}
	if err == nil {
		result = greet(ctx, channel, proof)
	}
	won := false
	select {
	case outcomes <- result:
		won = result.err == nil
	case <-race.Done():
	}
	if err == nil && !won {
		channel.Close()
	}
}

func greet(ctx context.Context, channel transport.Channel, proof token) outcome {
	hello := greeting{version: version, token: proof}
	if _, err := rand.Read(hello.tag[:]); err != nil {
		return outcome{err: err}
	}
	reply, err := exchange(ctx, channel, hello)
	if err != nil {
		return outcome{err: err}
	}
	switch reply.kind {
	case kindWelcome:
		return outcome{link: newLink(channel, hello.tag), token: reply.token}
	case kindRefused:
		return outcome{err: ErrRefused}
	case kindFull:
		return outcome{err: ErrFull}
	case kindVersion:
		return outcome{err: fmt.Errorf("%w: it lacks version %d of the greeting", ErrNotSession, version)}
	}
	return outcome{err: fmt.Errorf("%w: its answer is of the unknown kind %d", ErrNotSession, reply.kind)}
}

// exchange sends the greeting, again and again if it may be lost, until it is answered.
func exchange(ctx context.Context, channel transport.Channel, hello greeting) (answer, error) {
	lane := greetingLane(channel)
	patience := greetingTimeout
	if lane == transport.Unreliable {
		patience = repeatEvery
	}
	wait := answerWait{channel: channel, tag: hello.tag}
	for ctx.Err() == nil {
		if err := channel.Send(lane, hello.bytes()); err != nil && !errors.Is(err, transport.ErrBusy) {
			return answer{}, err
		}
		round, cancel := context.WithTimeout(ctx, patience)
		reply, err := wait.next(round)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, transport.ErrClosed) {
			return reply, err
		}
	}
	return answer{}, fmt.Errorf("the server has not answered the greeting: %w", ctx.Err())
}

// answerWait picks the answer to one greeting out of what a channel brings.
type answerWait struct {
	channel transport.Channel
	tag     tag
	strays  int
}

func (w *answerWait) next(ctx context.Context) (answer, error) {
	for {
		message, lane, err := w.channel.Receive(ctx, nil)
		if err != nil {
			return answer{}, err
		}
		if len(message) != answerSize {
			w.strays++
			if lane == transport.Reliable || w.strays > maxStrays {
				return answer{}, fmt.Errorf("%w: it answered with %d bytes of something else", ErrNotSession, len(message))
			}
		}
		if reply, ok := parseAnswer(message); ok && reply.tag == w.tag {
			return reply, nil
		}
	}
}
