package tunnel_test

import (
	"fmt"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/internal/enet/wire"
)

// One direction of a bridge pair, on virtual time.
func Example() {
	rule, _ := tunnel.ParseRule("channel=0,prefix=0401")
	rules := []tunnel.Rule{rule}
	terms := tunnel.TermsFor(tunnel.ENet, rules)
	server, _ := deltamw.NewEndpoint(tunnel.ServerConfig(rules))
	client, _ := deltamw.NewEndpoint(tunnel.ClientConfig())
	packer := tunnel.NewPacker(terms, rules)
	unpacker := tunnel.NewUnpacker(terms)
	client.Connect()

	_ = tunnel.Submit(server, packer.Pack(tunnel.Message{Delivery: wire.Reliable, Data: []byte("start")}))
	_ = tunnel.Submit(server, packer.Pack(tunnel.Message{Delivery: wire.Sequenced, Data: []byte("\x04\x01state")}))
	for step := range 10 {
		now := time.Unix(0, 0).Add(time.Duration(step) * 10 * time.Millisecond)
		for packet := range client.Outgoing(now) {
			_ = server.Handle(packet.Bytes, now)
		}
		for packet := range server.Outgoing(now) {
			_ = client.Handle(packet.Bytes, now)
		}
		for in := range client.Incoming() {
			ready, _ := unpacker.Unpack(in)
			for _, m := range ready {
				fmt.Printf("%v %q\n", m.Delivery, m.Data)
			}
		}
	}
	// Output:
	// reliable "start"
	// sequenced "\x04\x01state"
}
