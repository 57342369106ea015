package vcdiff_test

import (
	"fmt"
	"log"

	"github.com/tickdelta/tickdelta/deltamw/codec/vcdiff"
)

func Example() {
	source := []byte(`{"map":"harbour","players":[{"name":"red","x":10},{"name":"blue","x":52}]}`)
	target := []byte(`{"map":"harbour","players":[{"name":"red","x":11},{"name":"blue","x":52}]}`)

	delta := vcdiff.Encode(nil, source, target)
	rebuilt, err := vcdiff.Decode(nil, source, delta, 1<<20)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d bytes in %d: %s\n", len(target), len(delta), rebuilt)
	// Output:
	// 74 bytes in 22: {"map":"harbour","players":[{"name":"red","x":11},{"name":"blue","x":52}]}
}
