// Command server runs the client that its arguments name, with a host and a port added. It publishes one state, and
// succeeds if the client answers with an input for that tick and then ends well.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"time"

	"github.com/tickdelta/tickdelta/adapters/stream"
	"github.com/tickdelta/tickdelta/deltamw"
)

const tick = 7

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	served := make(chan error, 1)
	go func() { served <- serve(ctx, listener) }()

	host, port, _ := net.SplitHostPort(listener.Addr().String())
	client := exec.CommandContext(ctx, os.Args[1], append(os.Args[2:], host, port)...)
	client.Stdout = os.Stdout
	client.Stderr = os.Stderr
	err = client.Run()
	listener.Close()
	if err := errors.Join(err, <-served); err != nil {
		log.Fatal(err)
	}
}

func serve(ctx context.Context, listener net.Listener) error {
	socket, err := listener.Accept()
	if err != nil {
		return err
	}
	conn, err := deltamw.Wrap(stream.Wrap(socket), deltamw.Config{})
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.Publish(1, tick, []byte("the world")); err != nil {
		return err
	}
	input, err := conn.Receive(ctx)
	if err == nil && input.Tick != tick {
		return fmt.Errorf("the client answers tick %d, want %d", input.Tick, tick)
	}
	return err
}
