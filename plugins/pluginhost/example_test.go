package pluginhost_test

import (
	"context"
	"fmt"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/plugins/pluginhost"
	"github.com/tickdelta/tickdelta/plugins/supertuxkart/stkfields"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func Example() {
	host, err := pluginhost.Embed(stkfields.New(), pluginhost.Options{})
	check(err)
	defer host.Close()

	const world = 1 // The plugin takes the streams 2 and 3 too.
	near, far, err := netsim.NewPipe(transport.Limits{Reliable: 1200}, netsim.Config{})
	check(err)
	server, err := host.Wrap(near, deltamw.Config{}, world)
	check(err)
	defer server.Close()
	client, err := host.Wrap(far, deltamw.Config{}, world)
	check(err)
	defer client.Close()

	ctx := context.Background()
	check(server.Handshake(ctx))
	room := host.NewRoom()
	check(room.Join(server.Link()))
	check(room.Publish(12, []byte{4, 1, 0, 0, 0, 12, 1, 1, 1, 0, 0}))

	m, err := client.Receive(ctx)
	check(err)
	fmt.Printf("tick %d: % x\n", m.Tick, m.Bytes)
	// Output: tick 12: 04 01 00 00 00 0c 01 01 01 00 00
}
