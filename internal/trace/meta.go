package trace

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strconv"

	"github.com/tickdelta/tickdelta/internal/textfile"
)

const maxMeta = 16 << 20

// Meta is the .json beside a trace. Every key is optional, and others are ignored.
type Meta struct {
	// Frames is the length of the recording that Native was measured on. It is
	// a float because some writers spell 20 as 20.0.
	Frames float64 `json:"frames"`
	// Native holds the total bytes that the game's own netcode takes for the
	// whole recording, under keys such as "lag3".
	Native map[string]float64 `json:"native"`
	// Types is set for an entity trace. Its frames are records sorted by type
	// and id: u16 type, u16 id, u16 n, then n 32-bit words.
	Types map[uint16]Type `json:"types"`
}

// Type describes the words of one type of record.
type Type struct {
	Name   string  `json:"name"`
	Fields []Field `json:"fields"`
}

// Field describes one word of a record.
type Field struct {
	Name string `json:"name"`
	// Kind is "int" or "float".
	Kind string `json:"kind"`
}

// NativeBytes returns the mean bytes per frame that the game's own netcode
// takes at a lag, if that is known for exactly these frames.
func (t *Trace) NativeBytes(lag int) (float64, bool) {
	total := t.Meta.Native["lag"+strconv.Itoa(lag)]
	if total <= 0 || len(t.Frames) == 0 || t.Meta.Frames != 0 && t.Meta.Frames != float64(len(t.Frames)) {
		return 0, false
	}
	return total / float64(len(t.Frames)), true
}

func loadMeta(path string) (Meta, error) {
	text, err := textfile.Read(path, maxMeta)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Meta{}, nil
	case errors.Is(err, textfile.ErrTooLarge):
		return Meta{}, fmt.Errorf("%s is over %d MiB: %w", path, maxMeta>>20, ErrTooLarge)
	case err != nil:
		return Meta{}, err
	}
	meta, err := parseMeta(text)
	if err != nil {
		return Meta{}, fmt.Errorf("%s: %w", path, err)
	}
	return meta, nil
}

func parseMeta(text []byte) (Meta, error) {
	var meta Meta
	err := json.Unmarshal(text, &meta)
	var syntax *json.SyntaxError
	if errors.As(err, &syntax) {
		return Meta{}, fmt.Errorf("line %d: %w: %w", lineAt(text, syntax.Offset), err, ErrCorrupt)
	}
	var misfit *json.UnmarshalTypeError
	if errors.As(err, &misfit) {
		return Meta{}, fmt.Errorf("line %d: unexpected %s for %q: %w",
			lineAt(text, misfit.Offset), misfit.Value, cmp.Or(misfit.Field, "the whole file"), ErrCorrupt)
	}
	if err != nil {
		return Meta{}, fmt.Errorf("%w: %w", err, ErrCorrupt)
	}
	return meta, nil
}

func lineAt(text []byte, offset int64) int {
	return 1 + bytes.Count(text[:min(offset, int64(len(text)))], []byte("\n"))
}
