package enet_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/tickdelta/tickdelta/adapters/enet"
)

func Example() {
	ctx := context.Background()
	listener, err := enet.Listen("127.0.0.1:0", enet.Config{})
	if err != nil {
		panic(err)
	}
	defer listener.Close()

	client, err := enet.Dial(ctx, listener.Addr().String(), enet.Config{Channels: 3, ConnectData: 42})
	if err != nil {
		panic(err)
	}
	if err := client.SendPacket(enet.Packet{Channel: 2, Delivery: enet.Reliable, Data: []byte("hello")}); err != nil {
		panic(err)
	}
	if err := client.DisconnectLater(ctx, 7); err != nil {
		panic(err)
	}

	server, err := listener.AcceptConn(ctx)
	if err != nil {
		panic(err)
	}
	fmt.Println("connect data", server.ConnectData(), "with", server.Channels(), "channels")
	for err == nil {
		var packet enet.Packet
		if packet, err = server.ReceivePacket(ctx, nil); err == nil {
			fmt.Printf("channel %d, %v: %s\n", packet.Channel, packet.Delivery, packet.Data)
		}
	}
	var left *enet.DisconnectError
	if errors.As(err, &left) {
		fmt.Println("disconnect data", left.Data)
	}
	// Output:
	// connect data 42 with 3 channels
	// channel 2, reliable: hello
	// disconnect data 7
}
