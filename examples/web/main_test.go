package main

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/schema"
)

// The tests of clients/typescript run the page in Chromium.

func TestWithoutTheModuleItSaysHowToBuild(t *testing.T) {
	err := run(t.Context(), "127.0.0.1:0", t.TempDir(), io.Discard)
	if err == nil || !strings.Contains(err.Error(), "npm --prefix clients/typescript run example") {
		t.Errorf("got %v", err)
	}
}

func TestTheGeneratedSchemaIsCurrent(t *testing.T) {
	saved, err := schema.Load("schema.toml")
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(saved.CanonicalBytes(), gameSchema.CanonicalBytes()) {
		t.Error("the structs have changed: run go generate")
	}
}

func TestAShipThatIsSteeredOffTheMapStaysInTheSchemasRange(t *testing.T) {
	s := &server{world: newWorld()}
	s.steer(s.world.launch(true), []byte{0xff, 0xff, 0xff, 0xff})
	builder := schema.NewBuilder(gameSchema)
	for range 20 * tickRate {
		s.world.step()
		s.world.addTo(builder)
		if _, err := builder.Finish(nil); err != nil {
			t.Fatal(err)
		}
	}
}
