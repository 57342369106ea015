package demoworld_test

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/demoworld"
)

// Golden vectors are made from these bytes, on whatever platform.
func TestASeedAlwaysGivesTheSameBytes(t *testing.T) {
	w := demoworld.New(1, 32)
	var opaque, canonical uint32
	for range 20 * demoworld.TickRate {
		w.Step()
		opaque = crc32.Update(opaque, crc32.IEEETable, w.AppendBytes(nil))
		canonical = crc32.Update(canonical, crc32.IEEETable, w.AppendSnapshot(nil))
	}
	if opaque != 0x8b4e7c6b || canonical != 0xeabe7025 {
		t.Errorf("checksums %#x and %#x", opaque, canonical)
	}
	if bytes.Equal(demoworld.New(1, 4).AppendBytes(nil), demoworld.New(2, 4).AppendBytes(nil)) {
		t.Error("the seed has no effect")
	}
}

func TestEntitiesComeChangeAndGo(t *testing.T) {
	w := demoworld.New(1, 32)
	s := demoworld.Schema()
	tracker, seen := schema.NewTracker(s), map[string]bool{}
	for range 20 * demoworld.TickRate {
		w.Step()
		changes, err := tracker.Update(w.AppendSnapshot(nil))
		if err != nil {
			t.Fatal(err)
		}
		for _, change := range changes {
			seen[s.Types()[change.Type].Name+" "+string(change.Event)] = true
		}
	}
	for _, want := range []string{"Match changed", "Player changed", "Player removed", "Rocket created", "Rocket removed", "Pickup changed"} {
		if !seen[want] {
			t.Errorf("no %q among %v", want, seen)
		}
	}
}

func TestBothFormsHoldTheSameState(t *testing.T) {
	w := demoworld.New(3, 2)
	s := demoworld.Schema()
	for range 50 {
		w.Step()
	}
	var opaque struct {
		Tick        uint32
		Match       demoworld.Match
		Players, ID uint16
		First       demoworld.Player
	}
	if _, err := binary.Decode(w.AppendBytes(nil), binary.LittleEndian, &opaque); err != nil {
		t.Fatal(err)
	}
	snapshot, err := s.Read(w.AppendSnapshot(nil))
	if err != nil {
		t.Fatal(err)
	}
	players, err := schema.Bind[demoworld.Player](s)
	if err != nil {
		t.Fatal(err)
	}
	var first demoworld.Player
	entity, _ := snapshot.Find(players.Type(), uint64(opaque.ID))
	if err := players.Read(entity, &first); err != nil || first != opaque.First || opaque.Tick != 50 || opaque.Players != 2 {
		t.Errorf("%+v and %+v, %v", first, opaque, err)
	}
}
