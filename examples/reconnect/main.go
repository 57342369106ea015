// Command reconnect shows a session that comes back by itself. A server and a
// client run over kcp2k on loopback, and the network between them fails for a while.
// Neither has any code for that.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/tickdelta/tickdelta/adapters/kcp"
	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/session"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

const chatStream deltamw.StreamID = 1

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	channels, err := kcp.Listen("127.0.0.1:0", kcp.Config{})
	if err != nil {
		return err
	}
	defer channels.Close()
	listener, err := session.Listen(channels, session.Config{})
	if err != nil {
		return err
	}
	defer listener.Close()
	network, err := netsim.NewUDPRelay(listener.Addr().String(), netsim.Config{})
	if err != nil {
		return err
	}
	defer network.Close()

	served := make(chan error, 1)
	go func() { served <- serve(ctx, listener) }()
	if err := play(ctx, network); err != nil {
		return err
	}
	return <-served
}

// serve takes one player. A real server would call Accept in a loop.
func serve(ctx context.Context, listener *session.Listener) error {
	player, err := listener.Accept(ctx)
	if err != nil {
		return err
	}
	defer player.Close()
	for {
		message, err := player.Receive(ctx)
		if errors.Is(err, deltamw.ErrPeerClosed) {
			fmt.Println("server: the player has quit")
			return nil
		}
		if err != nil {
			return err
		}
		fmt.Printf("server: %q\n", message.Bytes)
	}
}

func play(ctx context.Context, network *netsim.UDPRelay) error {
	dial := func(ctx context.Context) (transport.Channel, error) {
		return kcp.Dial(ctx, network.Addr().String(), kcp.Config{})
	}
	client, err := session.Dial(ctx, dial, session.Config{
		OnBreak: func(_ *session.Session, cause error) {
			log.Print("client: reconnecting, since ", cause)
			// The network is back a little after the client has missed it.
			time.AfterFunc(300*time.Millisecond, func() { _ = network.Configure(netsim.Config{}, netsim.Config{}) })
		},
		OnResume: func(*session.Session) { log.Print("client: back") },
	})
	if err != nil {
		return err
	}
	defer client.Close()

	outage := netsim.Config{Loss: 1}
	if err := network.Configure(outage, outage); err != nil {
		return err
	}
	for line := range 3 {
		if err := client.Send(chatStream, fmt.Appendf(nil, "typed in the tunnel, %d", line)); err != nil {
			return err
		}
	}
	return client.Flush(ctx)
}
