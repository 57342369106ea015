package protobuf_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/protobuf"
)

// A game only lists the codec in its Config. Here it is called by hand, on a
// world of three entities that arrive in another order, as those of a Go map do.
func Example() {
	entity := func(id, x byte) []byte { return []byte{0x0A, 0x06, 0x08, id, 0x10, x, 0x18, 100} }
	before := bytes.Join([][]byte{entity(1, 10), entity(2, 50), entity(3, 90)}, nil)
	after := bytes.Join([][]byte{entity(3, 90), entity(1, 11), entity(2, 50)}, nil)

	c := protobuf.New()
	_, memo, err := c.Encode(nil, codec.Baseline{}, before)
	if err != nil {
		log.Fatal(err)
	}
	base := codec.Baseline{State: before, Memo: memo}

	payload, _, err := c.Encode(nil, base, after)
	if err != nil {
		log.Fatal(err)
	}
	rebuilt, _, err := c.Decode(nil, base, payload, len(after))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("exact:", bytes.Equal(rebuilt, after), "smaller:", len(payload) < len(after)/2)
	// Output: exact: true smaller: true
}
