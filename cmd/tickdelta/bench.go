package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/pluginbench"
	"github.com/tickdelta/tickdelta/internal/bench"
	"github.com/tickdelta/tickdelta/internal/trace"
	"github.com/tickdelta/tickdelta/plugins"
)

type benchCommand struct {
	Traces   []string `arg:"" name:"trace" help:"Recordings: .trace or .trace.zst files."`
	Codec    []string `placeholder:"NAME" help:"One of ${codecs}. May be repeated. Default: all that apply."`
	Lag      int      `default:"3" help:"Code each frame against the one this many frames back."`
	Passes   int      `default:"3" help:"Timed passes over each trace. The fastest counts."`
	Clients  *int     `placeholder:"N" help:"Also serve N clients from one Room, with acks 2 to 9 ticks late."`
	JSON     bool     `xor:"format" help:"Print one JSON object per trace and codec."`
	Markdown bool     `xor:"format" help:"Print Markdown tables with a row for each trace."`

	pluginFlags
}

func (b *benchCommand) Validate() error {
	for _, name := range b.Codec {
		if !slices.Contains(bench.Codecs(), name) {
			return fmt.Errorf("--codec is %q, want one of %s", name, strings.Join(bench.Codecs(), ", "))
		}
	}
	switch {
	case b.Lag < 1:
		return fmt.Errorf("--lag is %d, want at least 1", b.Lag)
	case b.Passes < 1:
		return fmt.Errorf("--passes is %d, want at least 1", b.Passes)
	case b.Clients != nil && (*b.Clients < 1 || *b.Clients > bench.MaxClients):
		return fmt.Errorf("--clients is %d, want 1 to %d", *b.Clients, bench.MaxClients)
	}
	return b.check()
}

// Run goes on after a trace or a codec fails, and reports every failure at the end.
func (b *benchCommand) Run(ctx context.Context, con console) error {
	var groups []bench.Group
	var failures []error
	b.noteIfUnused(con, b.Codec...)
	if b.Plugin != "" {
		// One that does not start is reported once, and before the other codecs have run.
		host, err := b.start(ctx, "fields", plugins.Options{})
		if err != nil {
			return err
		}
		host.Close()
	}
	bar := con.progress(len(b.Traces))
	for _, path := range b.Traces {
		group, err := b.measureTrace(ctx, con, path, bar.Describe)
		_ = bar.Add(1)
		_ = bar.Clear()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		failures = append(failures, err)
		if b.JSON {
			for _, result := range group {
				failures = append(failures, con.printJSON(result))
			}
		} else if len(group) > 0 {
			groups = append(groups, group)
		}
	}
	if len(groups) > 0 {
		write := bench.WriteTable
		if b.Markdown {
			write = bench.WriteMarkdown
		}
		failures = append(failures, write(con.out, groups))
		if b.Clients != nil {
			failures = append(failures, bench.WriteRooms(con.out, groups, b.Markdown))
		}
	}
	return errors.Join(failures...)
}

func (b *benchCommand) measureTrace(ctx context.Context, con console, path string, announce func(string)) (bench.Group, error) {
	recording, err := loadTrace(path)
	if err != nil {
		return nil, err
	}
	names := b.Codec
	if len(names) == 0 {
		applying := bench.CodecsFor(recording)
		names = slices.DeleteFunc(bench.Codecs(), func(name string) bool { return !b.serves(name) && !slices.Contains(applying, name) })
	}
	var group bench.Group
	var failures []error
	for _, name := range names {
		announce(recording.Name + " " + name)
		result, err := b.measureCodec(ctx, con, recording, name)
		if err == nil {
			group = append(group, result)
		}
		if result.Mismatches > 0 {
			err = fmt.Errorf("%d mismatches, first at %s", result.Mismatches, result.FirstMismatch)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s with %s: %w", recording.Name, name, err))
		}
	}
	return group, errors.Join(failures...)
}

func (b *benchCommand) measureCodec(ctx context.Context, con console, recording *trace.Trace, name string) (bench.Result, error) {
	subject, plugin, err := b.prepare(ctx, con, recording, name)
	if err != nil {
		return bench.Result{}, err
	}
	result, err := bench.Measure(ctx, subject.Codec, subject.States, b.Lag, b.Passes)
	result.Trace = recording.Name
	result.Codec = name
	result.PluginResult = plugin
	result.RawBytes = recording.MeanBytes()
	result.NativeBytes, _ = recording.NativeBytes(b.Lag)
	if b.Clients != nil && err == nil && result.Mismatches == 0 {
		err = b.addRoom(ctx, recording, subject, &result)
	}
	return result, err
}

func (b *benchCommand) prepare(ctx context.Context, con console, recording *trace.Trace, name string) (bench.Subject, *bench.PluginResult, error) {
	if !b.serves(name) {
		subject, err := bench.Prepare(name, recording)
		return subject, nil, err
	}
	// No match waits for this plugin, so it is not late until it counts as hung.
	host, err := b.start(ctx, name, plugins.Options{Logger: con.logger(), Deadline: 4 * time.Second})
	if err != nil {
		return bench.Subject{}, nil, err
	}
	subject, result, err := pluginbench.Prepare(ctx, host, recording)
	host.Close()
	if err == nil && result.FirstFallback != "" {
		fmt.Fprintf(con.log, "tickdelta: %s with %s: %d of %d frames went without the plugin, first %s\n",
			recording.Name, name, len(recording.Frames)-result.PluginFrames, len(recording.Frames), result.FirstFallback)
	}
	return subject, result, err
}

func (b *benchCommand) addRoom(ctx context.Context, recording *trace.Trace, subject bench.Subject, result *bench.Result) error {
	yardstick, err := bench.Prepare(bench.Yardstick, recording)
	if err != nil {
		return err
	}
	separate, err := bench.Measure(ctx, yardstick.Codec, yardstick.States, b.Lag, b.Passes)
	if err != nil {
		return err
	}
	return result.AddRoom(ctx, subject, *b.Clients, b.Passes, separate.EncodeNS)
}
