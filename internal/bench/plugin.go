package bench

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/fields"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/trace"
	"github.com/tickdelta/tickdelta/plugins"
)

// PluginResult is what a plugin made of a trace.
type PluginResult struct {
	// PluginFrames went through the plugin, and the others as they are.
	PluginFrames int `json:"plugin_frames"`
	// SplitNS and JoinNS are the mean time that passes in a call, at the sender and at the receiver.
	SplitNS float64 `json:"split_ns"`
	JoinNS  float64 `json:"join_ns"`
	// FirstFallback says which frame first went without the plugin, and why.
	FirstFallback string `json:"first_fallback,omitempty"`
}

// FieldCodec returns the maker of the named codec if it takes a schema, or else nil.
func FieldCodec(name string) func(*schema.Schema) codec.Structured {
	return map[string]func(*schema.Schema) codec.Structured{"fields": fields.New, "mask": fields.NewMask}[name]
}

// PrepareWithPlugin returns the states that a connection would send for a
// trace's frames. As on a connection, a frame that the plugin does not split goes
// as it is. The plugin is waited for, so that sizes do not depend on load.
func PrepareWithPlugin(ctx context.Context, host *plugins.Host, t *trace.Trace) (Subject, *PluginResult, error) {
	subject, result := Subject{Codec: host.Codec()}, new(PluginResult)
	var splitting, joining time.Duration
	for i, frame := range t.Frames {
		start := time.Now()
		state, err := host.Pack(ctx, frame.Data)
		splitting += time.Since(start)
		if err == nil {
			var joined []byte
			start = time.Now()
			joined, err = host.Unpack(ctx, state)
			joining += time.Since(start)
			if errors.Is(err, plugins.ErrUnavailable) {
				// It has just crashed, and the sender would repeat the frame.
				state, err = host.Pack(ctx, frame.Data)
			} else if err != nil || !bytes.Equal(joined, frame.Data) {
				return subject, nil, fmt.Errorf("frame %d does not come back from its fields: %w", i, cmp.Or(err, plugins.ErrWrongAnswer))
			}
		}
		switch subject.States = append(subject.States, state); {
		case ctx.Err() != nil:
			return subject, nil, ctx.Err()
		case err == nil:
			result.PluginFrames++
		case result.FirstFallback == "":
			result.FirstFallback = fmt.Sprintf("frame %d: %v", i, err)
		}
	}
	result.SplitNS = math.Round(float64(splitting) / float64(len(t.Frames)))
	result.JoinNS = math.Round(float64(joining) / float64(max(result.PluginFrames, 1)))
	return subject, result, nil
}
