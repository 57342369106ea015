package deltamw_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

// A new game hands over its channel. Here that is a pipe in memory which loses one packet in five.
func ExampleWrap() {
	const worldStream, chatStream = 1, 2
	ctx := context.Background()
	serverSide, clientSide, err := netsim.NewPipe(transport.Limits{Reliable: 1200, Unreliable: 1200}, netsim.Config{Loss: 0.2})
	if err != nil {
		log.Fatal(err)
	}
	server, _ := deltamw.Wrap(serverSide, deltamw.Config{})
	defer server.Close()
	client, _ := deltamw.Wrap(clientSide, deltamw.Config{})
	defer client.Close()

	// Complete state may be skipped for newer state, but the last always arrives.
	_ = server.Publish(worldStream, 1, []byte("door=shut"))
	_ = server.Publish(worldStream, 2, []byte("door=open"))
	for {
		msg, err := client.Receive(ctx)
		if err != nil || msg.Tick == 2 {
			fmt.Println(string(msg.Bytes), err)
			break
		}
	}

	// Events are never skipped.
	_ = client.Send(chatStream, []byte("who opened that?"))
	msg, err := server.Receive(ctx)
	fmt.Println(string(msg.Bytes), err)
	// Output:
	// door=open <nil>
	// who opened that? <nil>
}

// A shipping game keeps its read loop, and carries the packets inside one message id of its own.
func ExampleEndpoint() {
	const worldStream = 1
	server, _ := deltamw.NewEndpoint(deltamw.Config{})
	client, _ := deltamw.NewEndpoint(deltamw.Config{})
	client.Connect()

	carry := func(from, to *deltamw.Endpoint) {
		for packet := range from.Outgoing(time.Now()) {
			if err := to.Handle(packet.Bytes, time.Now()); err != nil {
				log.Print(err)
			}
		}
	}
	state := make([]byte, 4096)
	for tick := range uint32(5) {
		state[100] = byte(10 * tick)
		if err := server.Publish(worldStream, tick, state); err != nil {
			log.Print(err)
		}
		carry(client, server)
		carry(server, client)
		for msg := range client.Incoming() {
			fmt.Println("tick", msg.Tick, "has", msg.Bytes[100])
		}
	}
	// Output:
	// tick 1 has 10
	// tick 2 has 20
	// tick 3 has 30
	// tick 4 has 40
}
