package wire_test

import (
	"fmt"
	"log"

	"github.com/tickdelta/tickdelta/internal/enet/wire"
)

// Watching one direction of a connection.
func Example() {
	captured := []byte("\x80\x00\x12\x34" + // header
		"\x85\xff\x00\x02" + // ping
		"\x86\x01\x00\x01\x00\x05hello") // reliable, on channel 1

	var datagram wire.Datagram
	var assembler wire.Assembler
	if err := datagram.Parse(captured, false); err != nil {
		log.Fatal(err)
	}
	for i := range datagram.Commands {
		packet, whole, err := assembler.Add(&datagram.Commands[i])
		if err != nil {
			log.Fatal(err)
		}
		if whole {
			fmt.Printf("channel %d, %v: %s\n", packet.Channel, packet.Delivery, packet.Data)
		}
	}
	// Output: channel 1, reliable: hello
}
