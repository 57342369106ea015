package plugins_test

import (
	"context"
	"fmt"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/plugins"
	"github.com/tickdelta/tickdelta/plugins/supertuxkart/stkfields"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

func check[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func Example() {
	// plugins.Start would run the same encoder as a child process.
	host := check(plugins.Embed(stkfields.New(), plugins.Options{}))
	defer host.Close()

	const world = 1 // The plugin takes the streams 2 and 3 too.
	near, far, _ := netsim.NewPipe(transport.Limits{Reliable: 1200}, netsim.Config{})
	server := check(host.Wrap(near, deltamw.Config{}, world))
	defer server.Close()
	client := check(host.Wrap(far, deltamw.Config{}, world))
	defer client.Close()

	ctx := context.Background()
	if err := server.Handshake(ctx); err != nil {
		panic(err)
	}
	if err := server.Publish(world, 12, []byte{4, 1, 0, 0, 0, 12, 1, 1, 1, 0, 0}); err != nil {
		panic(err)
	}
	m := check(client.Receive(ctx))
	fmt.Printf("tick %d: % x\n", m.Tick, m.Bytes)
	// Output: tick 12: 04 01 00 00 00 0c 01 01 01 00 00
}
