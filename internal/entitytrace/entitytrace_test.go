package entitytrace_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/internal/entitytrace"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/trace"
)

func record(typ, id uint16, words ...uint32) []byte {
	out, _ := binary.Append(nil, binary.LittleEndian, []uint16{typ, id, uint16(len(words))})
	out, _ = binary.Append(out, binary.LittleEndian, words)
	return out
}

func converter(tb testing.TB) *entitytrace.Converter {
	c, err := entitytrace.New(trace.Meta{Types: map[uint16]trace.Type{
		2:     {Name: "player", Fields: []trace.Field{{Name: "x", Kind: "float"}, {Name: "score", Kind: "int"}}},
		32767: {Name: "player"},
	}})
	if err != nil {
		tb.Fatal(err)
	}
	return c
}

const signallingNaN = 0x7f800001

var goodFrame = slices.Concat(record(2, 0, signallingNaN, 1<<31), record(2, 65535, 1<<31, 0), record(32767, 1))

func wantFrameBack(t *testing.T, c *entitytrace.Converter, state, want []byte) {
	t.Helper()
	if got, err := c.Frame(nil, state); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("got the frame %x (%v), want %x", got, err, want)
	}
}

func TestBadFramesAreNamedAndTheNextOneWorks(t *testing.T) {
	c := converter(t)
	for want, frame := range map[string][]byte{
		"header":                goodFrame[:3],
		"ends inside player 0":  goodFrame[:9],
		"type 3":                record(3, 1),
		"player 5 is out of":    slices.Concat(record(2, 5, 0, 0), record(2, 5, 0, 0)),
		"player 1 has 3 words,": record(2, 1, 0, 0, 0),
	} {
		if _, err := c.Snapshot(nil, frame); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		state, err := c.Snapshot(nil, goodFrame)
		if err != nil {
			t.Fatal(err)
		}
		wantFrameBack(t, c, state, goodFrame)
	}
}

func TestTraceWithoutTypes(t *testing.T) {
	if _, _, err := entitytrace.Convert(&trace.Trace{}); !errors.Is(err, entitytrace.ErrNoTypes) {
		t.Errorf("got %v", err)
	}
}

func TestRecordingsComeBackBitForBit(t *testing.T) {
	for _, name := range []string{"q3-duel-dm6", "tw-ddnet-solo"} {
		recording, err := trace.Load(testenv.Data(t, "traces", name+".trace.zst"))
		if err != nil {
			t.Fatal(err)
		}
		c, states, err := entitytrace.Convert(recording)
		if err != nil {
			t.Fatal(err)
		}
		for i, state := range states {
			wantFrameBack(t, c, state, recording.Frames[i].Data)
		}
	}
}

func FuzzSnapshot(f *testing.F) {
	f.Add(goodFrame)
	c := converter(f)
	f.Fuzz(func(t *testing.T, frame []byte) {
		if state, err := c.Snapshot(nil, frame); err == nil {
			wantFrameBack(t, c, state, frame)
		}
	})
}
