package codec_test

import (
	"fmt"
	"log"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/codectest"
)

func TestRawKeepsTheContract(t *testing.T) {
	codectest.Run(t, codec.Raw(), codectest.Options{ZeroAllocs: true})
}

// Each end keeps a state with its own memo, as the baseline for a later state.
func Example() {
	c := codec.Raw()
	var sender, receiver codec.Baseline
	for _, target := range [][]byte{[]byte("door=shut"), []byte("door=open")} {
		payload, sent, err := c.Encode(nil, sender, target)
		if err != nil {
			log.Fatal(err)
		}
		sender.Release()
		sender = codec.Baseline{State: target, Memo: sent}

		state, received, err := c.Decode(nil, receiver, payload, 1<<20)
		if err != nil {
			log.Fatal(err)
		}
		receiver.Release()
		receiver = codec.Baseline{State: state, Memo: received}
		fmt.Printf("%s\n", state)
	}
	// Output:
	// door=shut
	// door=open
}
