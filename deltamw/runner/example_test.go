package runner_test

import (
	"bytes"
	"fmt"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/runner"
)

// connect stands for the game's connection and router: what is sent under
// tickdelta's message id comes out of the channel at the other end.
func connect() (send func(deltamw.Packet) error, arrivals chan deltamw.Packet) {
	arrivals = make(chan deltamw.Packet, 64)
	return func(packet deltamw.Packet) error {
		arrivals <- deltamw.Packet{Lane: packet.Lane, Bytes: bytes.Clone(packet.Bytes)}
		return nil
	}, arrivals
}

func Example() {
	sendDown, down := connect()
	sendUp, up := connect()
	server, err := runner.Server(runner.Config{Send: sendDown})
	if err != nil {
		panic(err)
	}
	defer server.Close()
	var state string
	client, err := runner.Client(runner.Config{Send: sendUp, Receive: func(m deltamw.Message) { state = string(m.Bytes) }})
	if err != nil {
		panic(err)
	}
	defer client.Close()

	err = server.Publish(0, 1, []byte("door=open"))
	for state == "" && err == nil {
		select {
		case packet := <-up:
			err = server.Handle(packet)
		case packet := <-down:
			err = client.Handle(packet)
		}
	}
	fmt.Println(state, err)
	// Output: door=open <nil>
}
