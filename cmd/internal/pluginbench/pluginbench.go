// Package pluginbench prepares a trace for package bench through a plugin. It
// stands apart so that bench needs no gRPC.
package pluginbench

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/tickdelta/tickdelta/internal/bench"
	"github.com/tickdelta/tickdelta/internal/trace"
	"github.com/tickdelta/tickdelta/plugins"
)

// Prepare returns the states that a connection would send for a
// trace's frames. As on a connection, a frame that the plugin does not split goes
// as it is. The plugin is waited for, so that sizes do not depend on load.
func Prepare(ctx context.Context, host *plugins.Host, t *trace.Trace) (bench.Subject, *bench.PluginResult, error) {
	subject, result := bench.Subject{Codec: host.Codec()}, new(bench.PluginResult)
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
		subject.States = append(subject.States, state)
		switch {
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
