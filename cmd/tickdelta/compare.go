package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/alecthomas/kong"

	"github.com/tickdelta/tickdelta/cmd/internal/cli"
	"github.com/tickdelta/tickdelta/cmd/internal/compare"
	"github.com/tickdelta/tickdelta/cmd/internal/compare/report"
	"github.com/tickdelta/tickdelta/cmd/internal/wholefile"
	"github.com/tickdelta/tickdelta/internal/printable"
	"github.com/tickdelta/tickdelta/internal/trace"
	"github.com/tickdelta/tickdelta/transport"
)

type compareCommand struct {
	Traces     []string      `arg:"" name:"trace" help:"Recordings of one direction's messages: .trace or .trace.zst files."`
	Transport  string        `default:"kcp" help:"The game's transport: kcp, tcp, kcp2k, enet, quic or udp."`
	Lane       *string       `enum:"reliable,unreliable" placeholder:"LANE" help:"reliable or unreliable. Default: reliable, if the transport has it."`
	RTT        time.Duration `name:"rtt" default:"100ms" help:"The round trip."`
	State      bool          `help:"Each message is complete state, which may be skipped for a newer one."`
	Framing    int           `default:"2" help:"Bytes of length that the game adds to each reliable message. 0 if the trace has them."`
	Length     time.Duration `help:"Play only this much of each trace, such as 30s."`
	TypeOffset int           `default:"0" help:"Where in a message its type begins."`
	TypeSize   int           `default:"1" help:"How many bytes tell its type."`
	JSON       bool          `help:"Print one JSON object per trace."`
	HTML       *string       `placeholder:"FILE" help:"Also write a page with charts."`
}

func (c *compareCommand) options() compare.Options {
	options := compare.Options{
		Transport: c.Transport, RoundTrip: c.RTT, State: c.State, Framing: c.Framing, Length: c.Length,
		TypeOffset: c.TypeOffset, TypeSize: c.TypeSize,
	}
	if c.Lane == nil && c.Transport == "udp" || c.Lane != nil && *c.Lane == transport.Unreliable.String() {
		options.Lane = transport.Unreliable
	}
	return options
}

func (*compareCommand) AfterApply(flags *kong.Context) error { return cli.RefuseRepeats(flags) }

func (c *compareCommand) Validate() error {
	if c.HTML != nil && isTrace(*c.HTML) {
		return fmt.Errorf("--html would overwrite the trace %q; it takes the name of the page to write", *c.HTML)
	}
	return c.options().Check()
}

// isTrace catches `--html *.trace`, where the first trace lands in the place of the page.
func isTrace(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	_, err := trace.Load(path)
	return err == nil
}

// Run goes on after a trace fails, and reports every failure at the end.
func (c *compareCommand) Run(ctx context.Context, con console) error {
	var results []*compare.Result
	var failures []error
	bar := con.progress(len(c.Traces))
	for _, path := range c.Traces {
		result, err := c.compare(ctx, path, bar.Describe)
		_ = bar.Add(1)
		_ = bar.Clear()
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			failures = append(failures, printable.Error(err))
			continue
		case c.JSON:
			failures = append(failures, con.printJSON(result))
		}
		results = append(results, result)
	}
	if len(results) > 0 && !c.JSON {
		failures = append(failures, report.WriteText(con.out, results))
	}
	if len(results) > 0 && c.HTML != nil {
		failures = append(failures, printable.Error(c.writePage(ctx, results)))
	}
	return errors.Join(failures...)
}

func (c *compareCommand) compare(ctx context.Context, path string, announce func(string)) (*compare.Result, error) {
	recording, err := loadTrace(path)
	if err != nil {
		return nil, err
	}
	result, err := compare.Run(ctx, recording, c.options(), announce)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return result, nil
}

func (c *compareCommand) writePage(ctx context.Context, results []*compare.Result) error {
	var page bytes.Buffer
	if err := report.WriteHTML(&page, results); err != nil {
		return err
	}
	return wholefile.Write(ctx, *c.HTML, page.Bytes())
}
