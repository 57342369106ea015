package learned_test

import (
	"fmt"
	"log"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
)

// Each end keeps the last state with its memo, and payloads shrink as the memo
// learns how the state moves. An Endpoint does this for you.
func Example() {
	c := learned.New()
	var sender, receiver codec.Baseline
	for tick := range 50 {
		state := fmt.Appendf(nil, `{"tick":%d,"players":[{"name":"ada","x":%d},{"name":"bob","x":%d}]}`, 1000+tick, 200+2*tick, 900-tick)
		payload, sent, err := c.Encode(nil, sender, state)
		if err != nil {
			log.Fatal(err)
		}
		rebuilt, received, err := c.Decode(nil, receiver, payload, 1<<10)
		if err != nil {
			log.Fatal(err)
		}
		sender.Release()
		receiver.Release()
		sender, receiver = codec.Baseline{State: state, Memo: sent}, codec.Baseline{State: rebuilt, Memo: received}
		if tick == 49 {
			fmt.Printf("%s\n%d bytes, sent in %d\n", rebuilt, len(rebuilt), len(payload))
		}
	}
	// Output:
	// {"tick":1049,"players":[{"name":"ada","x":298},{"name":"bob","x":851}]}
	// 71 bytes, sent in 1
}

// As a stream, one model serves all messages, whatever their type. Send does this for you.
func Example_stream() {
	streamer := learned.New().(codec.Streamer)
	encoder, decoder := streamer.NewEncoder(), streamer.NewDecoder()
	var sent, received codec.Block
	for tick := range 50 {
		sent.Reset()
		sent.Add(0, 0, fmt.Appendf(nil, `{"move":"ada","x":%d}`, 200+2*tick))
		sent.Add(0, 0, fmt.Appendf(nil, `{"score":%d}`, 1000+tick))
		payload, err := encoder.Encode(nil, &sent)
		if err != nil {
			log.Fatal(err)
		}
		if err := decoder.Decode(&received, payload, 1<<10); err != nil {
			log.Fatal(err)
		}
		if tick == 49 {
			fmt.Printf("%s\n%d messages of %d bytes, sent in %d\n", received.Bytes, len(received.Entries), len(received.Bytes), len(payload))
		}
	}
	// Output:
	// {"move":"ada","x":298}{"score":1049}
	// 2 messages of 36 bytes, sent in 1
}
