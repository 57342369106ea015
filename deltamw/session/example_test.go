package session_test

import (
	"context"
	"fmt"

	"github.com/tickdelta/tickdelta/adapters/enet"
	"github.com/tickdelta/tickdelta/deltamw/session"
	"github.com/tickdelta/tickdelta/transport"
)

func Example() {
	ctx := context.Background()
	listener := must(session.Listen(must(enet.Listen("127.0.0.1:0", enet.Config{})), session.Config{}))
	defer listener.Close()

	dial := func(ctx context.Context) (transport.Channel, error) {
		return enet.Dial(ctx, listener.Addr().String(), enet.Config{})
	}
	client := must(session.Dial(ctx, dial, session.Config{}))
	defer client.Close()

	player := must(listener.Accept(ctx)) // once, however often the link breaks
	if err := player.Publish(0, 1, []byte("door=open")); err != nil {
		panic(err)
	}
	fmt.Printf("%s\n", must(client.Receive(ctx)).Bytes)
	// Output: door=open
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
