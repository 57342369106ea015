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
	"github.com/tickdelta/tickdelta/internal/demoworld"
)

const (
	matchSeed    = 1
	matchPlayers = 16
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
	world := demoworld.New(matchSeed, matchPlayers)
	for ticks := time.Tick(time.Second / demoworld.TickRate); ctx.Err() == nil; <-ticks {
		world.Step()
		next := frame{world.Tick(), world.AppendBytes(nil)}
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

	// tickdelta: every client gets an Endpoint. It stays silent until it hears a hello.
	end, err := newEndpoint()
	if err != nil {
		return err
	}
	defer end.Close()

	frames := make(chan frame, 1)
	reading.Go(func() {
		defer m.setJoined(frames, false)
		stop(m.route(s, end, frames))
	})
	for {
		select {
		case next := <-frames:
			if err := sendWorld(s, end, next); err != nil {
				return err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// route is the game's read loop.
func (m *match) route(s *session, end *deltamw.Endpoint, frames chan frame) error {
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
			if err := end.Handle(body, time.Now()); err != nil {
				return err
			}
		default:
			return fmt.Errorf("unexpected message %d", id)
		}
	}
}

func sendWorld(s *session, end *deltamw.Endpoint, next frame) error {
	var err error
	// tickdelta: a client that has said hello gets deltas, and any other what it always got.
	if end.Connected() {
		err = end.Publish(worldStream, next.tick, next.state)
	} else {
		err = s.send(msgWorld, append(binary.LittleEndian.AppendUint32(nil, next.tick), next.state...))
	}
	if err != nil {
		return err
	}
	return flush(end, s)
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
