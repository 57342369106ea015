package schema_test

import (
	"fmt"
	"log"

	"github.com/tickdelta/tickdelta/deltamw/schema"
)

func Example() {
	type Player struct {
		Name string
		Pos  [2]float32 `delta:",min=-512,max=512,step=0.25"`
		Ammo uint8      `delta:",visible=owner"`
	}
	s, err := schema.FromStructs(Player{})
	if err != nil {
		log.Fatal(err)
	}
	players, err := schema.Bind[Player](s)
	if err != nil {
		log.Fatal(err)
	}

	// The server builds one world each tick, and cuts a view for each client.
	b := schema.NewBuilder(s)
	players.Add(b, 1, 0, &Player{"Ada", [2]float32{1.3, 2}, 30}).SetOwner(1)
	players.Add(b, 2, 0, &Player{"Bo", [2]float32{-7, 0}, 12}).SetOwner(2)
	var world schema.World
	if err := b.FinishWorld(&world); err != nil {
		log.Fatal(err)
	}
	state := world.AppendView(nil, &schema.Viewer{Client: 1})

	// The client learns what changed since the state that it last saw.
	changes, err := schema.NewTracker(s).Update(state)
	if err != nil {
		log.Fatal(err)
	}
	for _, change := range changes {
		var p Player
		if err := players.Read(change.Entity, &p); err != nil {
			log.Fatal(err)
		}
		fmt.Println(change.Event, change.ID, p)
	}
	// Output:
	// created 1 {Ada [1.25 2] 30}
	// created 2 {Bo [-7 0] 0}
}

// A program that learns its schema at run time works field by field.
func ExampleRow() {
	s, err := schema.New(schema.Type{Name: "kart", Fields: []schema.Field{
		{Name: "lap", Kind: schema.Uint, Bits: 8},
		{Name: "finish", Kind: schema.Float32, Optional: true},
		{Name: "items", Kind: schema.String, List: true},
	}})
	if err != nil {
		log.Fatal(err)
	}
	const kart, lap, finish, items = 0, 0, 1, 2

	b := schema.NewBuilder(s)
	row := b.Add(kart, 1<<40, 0)
	row.Field(lap).SetUint(2)
	row.Field(items).Append().SetString("cake")
	row.Field(items).Append().SetString("nitro")
	state, err := b.Finish(nil)
	if err != nil {
		log.Fatal(err)
	}

	snapshot, err := s.Read(state)
	if err != nil {
		log.Fatal(err)
	}
	for e := range snapshot.All() {
		fmt.Println(e.ID, e.Field(lap).Uint(), e.Field(finish).Null(), e.Field(items).At(1).Text())
	}
	// Output: 1099511627776 2 true nitro
}

func ExampleParse() {
	s, err := schema.Parse([]byte(`
[[type]]
name = "door"
fields = [{ name = "swing", kind = "angle", turn = 360 }]
`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s", s.Marshal())
	// Output:
	// [[type]]
	// name = "door"
	// fields = [
	//   { name = "swing", kind = "angle", bits = 16, turn = 360 },
	// ]
}
