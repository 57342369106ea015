package fields_test

import (
	"fmt"
	"log"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/fields"
	"github.com/tickdelta/tickdelta/deltamw/schema"
)

type Ship struct {
	X, Speed int32
	Name     string
}

// Both ends give the codec to the stream that carries the world. Other streams
// keep the default, which takes any bytes.
func Example() {
	s, err := schema.FromStructs(Ship{})
	if err != nil {
		log.Fatal(err)
	}
	const world = 1
	end, err := deltamw.NewEndpoint(deltamw.Config{
		StreamCodecs: map[deltamw.StreamID][]codec.Codec{world: {fields.New(s), fields.NewMask(s)}},
	})
	if err != nil {
		log.Fatal(err)
	}
	b := schema.NewBuilder(s)
	b.Add(0, 1, 0).Field(2).SetString("Argo")
	state, err := b.Finish(nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(end.Publish(world, 1, state))
	// Output: <nil>
}

// The learned codec finds out by itself that X follows from Speed.
func ExampleNew() {
	s, err := schema.FromStructs(Ship{})
	if err != nil {
		log.Fatal(err)
	}
	ships, err := schema.Bind[Ship](s)
	if err != nil {
		log.Fatal(err)
	}
	for _, c := range []codec.Codec{fields.NewMask(s), fields.New(s)} {
		var fleet [20]Ship
		var base codec.Baseline
		var payload []byte
		b := schema.NewBuilder(s)
		for range 100 {
			for id := range fleet {
				ship := &fleet[id]
				ship.Speed += 2
				ship.X += 3 * ship.Speed
				ships.Add(b, uint64(id), 0, ship)
			}
			var next codec.Baseline
			if next.State, err = b.Finish(nil); err != nil {
				log.Fatal(err)
			}
			if payload, next.Memo, err = c.Encode(payload[:0], base, next.State); err != nil {
				log.Fatal(err)
			}
			base.Release()
			base = next
		}
		fmt.Printf("%s: %d bytes for %d\n", c.Name(), len(payload), len(base.State))
	}
	// Output:
	// mask: 120 bytes for 240
	// fields: 2 bytes for 240
}
