package budget_test

import (
	"fmt"
	"log"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/budget"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/fields"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

// A client walks into a forest that is too large for one snapshot. It gets the nearest trees first.
func Example() {
	type Tree struct{ X, Height uint16 }
	s := testkit.Must(schema.FromStructs(Tree{}))
	trees := testkit.Must(schema.Bind[Tree](s))
	builder := schema.NewBuilder(s)
	for x := range uint16(1000) {
		trees.Add(builder, uint64(x), 0, &Tree{X: x, Height: x * x % 997})
	}
	var world schema.World
	if err := builder.FinishWorld(&world); err != nil {
		log.Fatal(err)
	}

	config := deltamw.Config{Codecs: []codec.Codec{fields.NewMask(s)}}
	server := testkit.Must(deltamw.NewEndpoint(config))
	client := testkit.Must(deltamw.NewEndpoint(config))
	client.Connect()
	now := time.Now()
	exchange := func() {
		now = now.Add(50 * time.Millisecond)
		for range 3 {
			for packet := range server.Outgoing(now) {
				check(client.Handle(packet.Bytes, now))
			}
			for packet := range client.Outgoing(now) {
				check(server.Handle(packet.Bytes, now))
			}
		}
	}
	exchange()

	b := budget.New(s, 300)
	b.Priority = func(e *schema.WorldEntity) float64 { return 1000 / (1 + float64(e.Field(0).Uint())) }
	var view []byte
	for tick := uint32(1); tick == 1 || b.Deferred() > 0; tick++ {
		view = b.AppendView(view[:0], &world, &schema.Viewer{}, tick, server.Progress(1))
		check(server.Publish(1, tick, view))
		exchange()
		for message := range client.Incoming() {
			forest := testkit.Must(s.Read(message.Bytes))
			_, near := forest.Find(0, 0)
			_, far := forest.Find(0, 999)
			if tick == 1 || b.Deferred() == 0 {
				fmt.Println("nearest:", near, "farthest:", far)
			}
		}
	}
	// Output:
	// nearest: true farthest: false
	// nearest: true farthest: true
}
