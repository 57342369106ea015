package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/replay"
	"github.com/tickdelta/tickdelta/cmd/internal/units"
	"github.com/tickdelta/tickdelta/internal/bench"
	"github.com/tickdelta/tickdelta/plugins"
)

type replayCommand struct {
	Trace     string         `arg:"" help:"A recording: a .trace or .trace.zst file."`
	Transport string         `default:"${transport}" help:"One of ${transports}."`
	Codec     string         `placeholder:"NAME" help:"One of ${wireCodecs}. Default: learned, or with --plugin, fields."`
	Loss      float64        `placeholder:"SHARE" help:"Share of datagrams lost in each direction, such as 0.05."`
	RTT       time.Duration  `placeholder:"TIME" help:"Round trip to add, such as 100ms."`
	Jitter    time.Duration  `placeholder:"TIME" help:"Add up to this much delay in each direction."`
	Dup       float64        `placeholder:"SHARE" help:"Share of datagrams that arrive twice."`
	Frames    *int           `placeholder:"N" help:"Stop after this many frames. Default: all."`
	Tick      *time.Duration `placeholder:"TIME" help:"Time between frames. Default: as recorded."`
	Seed      uint64         `default:"1" help:"Seed of the faults."`
	JSON      bool           `help:"Print the result as one JSON object."`

	pluginFlags
}

// wireCodecs leaves out what bench runs only for comparison.
func wireCodecs() []string {
	return slices.DeleteFunc(bench.Codecs(), func(name string) bool { return name == bench.PlainZstd })
}

func (r *replayCommand) network() replay.Network {
	return replay.Network{Transport: r.Transport, Loss: r.Loss, Duplicate: r.Dup, RTT: r.RTT, Jitter: r.Jitter, Seed: r.Seed}
}

func (r *replayCommand) Validate() error {
	if r.Plugin != "" {
		r.Codec = cmp.Or(r.Codec, "fields")
	}
	r.Codec = cmp.Or(r.Codec, "learned")
	switch {
	case !slices.Contains(wireCodecs(), r.Codec):
		return fmt.Errorf("--codec is %q, want one of %s", r.Codec, strings.Join(wireCodecs(), ", "))
	case r.Frames != nil && *r.Frames < 1:
		return fmt.Errorf("--frames is %d, want at least 1", *r.Frames)
	case r.Tick != nil && (*r.Tick <= 0 || *r.Tick > time.Minute):
		return fmt.Errorf("--tick is %v, want more than 0 and at most a minute", *r.Tick)
	}
	return errors.Join(r.check(), r.network().Check())
}

func (r *replayCommand) Run(ctx context.Context, con console) error {
	recording, err := loadTrace(r.Trace)
	if err != nil {
		return err
	}
	if r.Frames != nil {
		recording.Frames = recording.Frames[:min(*r.Frames, len(recording.Frames))]
	}
	r.noteIfUnused(con, r.Codec)
	var hosts [2]*plugins.Host
	prepared := r.Codec
	if r.serves(r.Codec) {
		// The frames go as they are, and each end has a plugin of its own.
		prepared = "learned"
		logger := con.logger()
		for i, end := range [...]string{"sender", "receiver"} {
			hosts[i], err = r.start(ctx, r.Codec, plugins.Options{Logger: logger.With("end", end)})
			if err != nil {
				return err
			}
			defer hosts[i].Close()
		}
	}
	subject, err := bench.Prepare(prepared, recording)
	if err != nil {
		return err
	}
	var tick time.Duration
	if r.Tick != nil {
		tick = *r.Tick
	}
	steps, err := replay.Script(recording.Frames, subject.States, tick)
	if err != nil {
		return fmt.Errorf("%s: %w", r.Trace, err)
	}

	bar := con.progress(len(steps))
	result, err := replay.Run(ctx, replay.Options{
		Network: r.network(), Codec: subject.Codec, Steps: steps, SenderPlugin: hosts[0], ReceiverPlugin: hosts[1],
		Progress: func(now replay.Result) {
			bar.Describe(progressLine(now))
			_ = bar.Set(now.Published)
		},
	})
	_ = bar.Clear()
	switch {
	case result.Published == 0:
		return err
	case r.JSON:
		return errors.Join(err, con.printJSON(struct {
			Trace     string `json:"trace"`
			Transport string `json:"transport"`
			Codec     string `json:"codec"`
			replay.Result
		}{recording.Name, r.Transport, r.Codec, result}))
	}
	return errors.Join(err, writeReplay(con.out, fmt.Sprintf("%s over %s with %s", recording.Name, r.Transport, r.Codec), result))
}

func progressLine(r replay.Result) string {
	return fmt.Sprintf("published %s, sent %s", units.Bytes(r.RawBytes), units.Bytes(r.WireBytes))
}

func writeReplay(w io.Writer, title string, r replay.Result) error {
	last := "arrived"
	if !r.Converged {
		last = "did not arrive"
	}
	volume := func(bytes uint64) string {
		return fmt.Sprintf("%s, %.1f B a snapshot", units.Bytes(bytes), float64(bytes)/float64(r.Published))
	}
	_, err := fmt.Fprintf(w, `%s
  snapshots  %d published, %d installed (%.1f%%), %d mismatches; the last %s
  recovery   %d full, %d resyncs, %d retries
  raw        %s
  messages   %s
  wire       %s
  age        p50 %.0f ms, p99 %.0f ms (first half %.0f ms, second half %.0f ms)
`, title, r.Published, r.Installed, 100*float64(r.Installed)/float64(r.Published), r.Mismatches, last,
		r.Fulls, r.Resyncs, r.Retries, volume(r.RawBytes), volume(r.MessageBytes), volume(r.WireBytes),
		r.AgeP50MS, r.AgeP99MS, r.AgeP99FirstHalfMS, r.AgeP99SecondHalfMS)
	if err == nil && r.PluginFrames != nil {
		_, err = fmt.Fprintf(w, "  plugin     %d of the installed snapshots went through it\n", *r.PluginFrames)
	}
	return err
}
