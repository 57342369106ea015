// Package trace reads and writes recordings of what one client should hold at
// each tick.
//
// A trace file is the 8 bytes "SDTRACE1", then frames to the end of the file:
// a u32 time in milliseconds, a u32 length, and that many bytes. Numbers are
// little-endian. A .trace.zst is the same under zstd. A .json of the same name
// may describe the recording.
package trace

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tickdelta/tickdelta/internal/printable"
)

// Errors of a trace file. Match them with [errors.Is].
var (
	// ErrNotTrace means that the file does not begin as a trace does.
	ErrNotTrace = errors.New("not a trace")
	// ErrTruncated means that the file ends inside a frame.
	ErrTruncated = errors.New("truncated trace")
	// ErrCorrupt means that the zstd layer or the description is damaged.
	ErrCorrupt = errors.New("corrupt trace")
	// ErrTooLarge means that a frame or the whole trace is over its limit.
	ErrTooLarge = errors.New("trace too large")
	// ErrEmpty means that the trace has no frame.
	ErrEmpty = errors.New("trace has no frames")
)

// Frame is one tick's state.
type Frame struct {
	// Time counts from an origin that the recording chose.
	Time time.Duration
	Data []byte
}

// Trace is a whole recording in memory.
type Trace struct {
	// Name is the file's name without its folder and extensions, safe to print.
	Name   string
	Frames []Frame
	// Meta is zero if no .json lies beside the trace.
	Meta Meta
}

// States returns the data of each frame.
func (t *Trace) States() [][]byte {
	states := make([][]byte, len(t.Frames))
	for i, frame := range t.Frames {
		states[i] = frame.Data
	}
	return states
}

// MeanBytes returns the mean size of a frame, to two decimals.
func (t *Trace) MeanBytes() float64 {
	var total float64
	for _, frame := range t.Frames {
		total += float64(len(frame.Data))
	}
	return math.Round(100*total/float64(max(len(t.Frames), 1))) / 100
}

// Load reads a trace that has at least one frame, and the .json beside it if
// there is one.
func Load(path string) (*Trace, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	frames, err := Read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(frames) == 0 {
		return nil, fmt.Errorf("%s: %w", path, ErrEmpty)
	}
	stem := trimExtension(trimExtension(path, ".zst"), ".trace")
	meta, err := loadMeta(stem + ".json")
	if err != nil {
		return nil, err
	}
	return &Trace{Name: printable.Text(filepath.Base(stem)), Frames: frames, Meta: meta}, nil
}

func trimExtension(path, extension string) string {
	if strings.EqualFold(filepath.Ext(path), extension) {
		return path[:len(path)-len(extension)]
	}
	return path
}
