// Dropin is the README's example: tickdelta on a kcp-go session that a game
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

const (
	worldStream deltamw.StreamID = iota
	inputStream
)

func play(ctx context.Context, serverSession, clientSession net.Conn, world []byte) (deltamw.Message, error) {
	server, err1 := deltamw.Wrap(kcp.Wrap(serverSession), deltamw.Config{})
	client, err2 := deltamw.Wrap(kcp.Wrap(clientSession), deltamw.Config{})
	if err := errors.Join(err1, err2); err != nil {
		return deltamw.Message{}, err
	}
	defer server.Close()
	defer client.Close()
	err1 = server.Publish(worldStream, 1, world)    // each tick: complete state, sent as a delta
	err2 = client.Send(inputStream, []byte("jump")) // events: never skipped, in order
	msg, err := client.Receive(ctx)                 // the exact bytes that were published
	return msg, errors.Join(err1, err2, err)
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

	msg, err := play(ctx, server, client, []byte("door=open"))
	if err == nil {
		fmt.Printf("tick %d: %s\n", msg.Tick, msg.Bytes)
	}
	return err
}
