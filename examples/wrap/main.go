// Wrap is the README's example: tickdelta on a kcp-go session that a game
// already has. It runs both ends on loopback.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"time"

	kcpgo "github.com/xtaci/kcp-go/v5"

	"github.com/tickdelta/tickdelta/adapters/kcp"
	"github.com/tickdelta/tickdelta/deltamw"
)

const worldStream deltamw.StreamID = 1

// serve is the server's tick, until the client leaves.
func serve(session net.Conn, world *world) error {
	conn, err := deltamw.Wrap(kcp.Wrap(session), deltamw.Config{Chained: true})
	if err != nil {
		return err
	}
	defer conn.Close()
	for range time.Tick(time.Second / 30) {
		world.step()
		if err := conn.Publish(worldStream, world.tick, world.snapshot()); err != nil {
			return err
		}
	}
	return nil
}

// watch is the client's loop, until draw has seen enough.
func watch(ctx context.Context, session net.Conn, draw func(tick uint32, state []byte) bool) error {
	conn, err := deltamw.Wrap(kcp.Wrap(session), deltamw.Config{})
	if err != nil {
		return err
	}
	defer conn.Close()
	for playing := true; playing; {
		msg, err := conn.Receive(ctx)
		if err != nil {
			return err
		}
		playing = draw(msg.Tick, msg.Bytes) // exactly the bytes that were published
	}
	return nil
}

type world struct{ tick uint32 }

func (w *world) step() { w.tick++ }

func (w *world) snapshot() []byte {
	if w.tick < 10 {
		return []byte("door=shut")
	}
	return []byte("door=open")
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

// run is the part that the game already has: it connects a client to a server.
func run() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	listener, err := kcpgo.ListenWithOptions("127.0.0.1:0", nil, 0, 0)
	if err != nil {
		return err
	}
	defer listener.Close()
	client, err := kcpgo.DialWithOptions(listener.Addr().String(), nil, 0, 0)
	if err != nil {
		return err
	}
	if _, err := client.Write([]byte("login")); err != nil {
		return err
	}
	server, err := listener.AcceptKCP()
	if err != nil {
		return err
	}
	if _, err := server.Read(make([]byte, len("login"))); err != nil {
		return err
	}
	for _, session := range []*kcpgo.UDPSession{server, client} {
		// With kcp-go's defaults a little loss makes a session fall behind for good.
		session.SetNoDelay(1, 10, 2, 1)
		session.SetWindowSize(256, 256)
	}

	served := make(chan error, 1)
	go func() { served <- serve(server, new(world)) }()
	err = watch(ctx, client, func(_ uint32, state []byte) bool {
		if string(state) != "door=open" {
			return true
		}
		fmt.Printf("the client sees %s\n", state)
		return false
	})
	if ended := <-served; !errors.Is(ended, deltamw.ErrClosed) {
		return errors.Join(err, ended)
	}
	return err
}
