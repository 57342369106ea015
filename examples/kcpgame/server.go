package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"log"
	"sync"
	"time"

	"github.com/xtaci/kcp-go/v5"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/runner"
)

type frame struct {
	tick  uint32
	state []byte
}

// match hands each tick to the clients that have joined.
type match struct {
	joinTimeout time.Duration

	mu      sync.Mutex
	clients map[chan frame]bool
}

// serve runs a match until ctx ends, and then closes the listener.
func serve(ctx context.Context, listener *kcp.Listener) {
	m := &match{joinTimeout: timeout, clients: map[chan frame]bool{}}
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() {
		defer listener.Close()
		m.simulate(ctx)
	})
	for {
		conn, err := listener.AcceptKCP()
		if err != nil {
			return
		}
		running.Go(func() {
			if err := m.host(ctx, newSession(conn)); ctx.Err() == nil {
				log.Printf("client %v left: %v", conn.RemoteAddr(), err)
			}
		})
	}
}

func (m *match) simulate(ctx context.Context) {
	var tick uint32
	for ticks := time.Tick(time.Second / tickRate); ctx.Err() == nil; <-ticks {
		tick++
		next := frame{tick, worldAt(tick)}
		m.mu.Lock()
		for frames := range m.clients {
			select {
			case frames <- next:
			default: // A slow client misses a tick, and holds up no other.
			}
		}
		m.mu.Unlock()
	}
}

// host serves one client, and returns why that ended.
func (m *match) host(ctx context.Context, s *session) error {
	var reading sync.WaitGroup
	defer reading.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	context.AfterFunc(ctx, func() { s.Close() })

	// tickdelta: every client gets a runner. Until one says hello, it gets what it always got.
	config := runnerConfig(s)
	config.Fallback = func(m deltamw.Message) error { return sendWorld(s, frame{m.Tick, m.Bytes}) }
	delta, err := runner.Server(config)
	if err != nil {
		return err
	}
	defer delta.Close()

	frames := make(chan frame, 1)
	reading.Go(func() {
		defer m.setJoined(frames, false)
		stop(m.route(s, delta, frames))
	})
	for {
		select {
		case next := <-frames:
			// tickdelta: this was sendWorld.
			if err := delta.Publish(worldStream, next.tick, next.state); err != nil {
				return err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// route is the game's read loop.
func (m *match) route(s *session, delta *runner.Runner, frames chan frame) error {
	// Any datagram opens a session, so one that never joins must end by itself.
	if err := s.SetReadDeadline(time.Now().Add(m.joinTimeout)); err != nil {
		return err
	}
	for {
		id, body, err := s.receive()
		switch {
		case err != nil:
			return err
		case id == msgJoin:
			m.setJoined(frames, true)
			if err := s.SetReadDeadline(time.Time{}); err != nil {
				return err
			}
		case id == msgTickdelta:
			// tickdelta: hellos and acks.
			if err := delta.Handle(deltamw.Packet{Bytes: body}); err != nil {
				return err
			}
		default:
			return fmt.Errorf("unexpected message %d", id)
		}
	}
}

func sendWorld(s *session, next frame) error {
	return s.send(msgWorld, append(binary.LittleEndian.AppendUint32(nil, next.tick), next.state...))
}

func (m *match) setJoined(frames chan frame, joined bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if joined {
		m.clients[frames] = true
	} else {
		delete(m.clients, frames)
	}
}
