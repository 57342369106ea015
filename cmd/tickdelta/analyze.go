package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/tickdelta/tickdelta/cmd/internal/analyze"
	"github.com/tickdelta/tickdelta/cmd/internal/analyze/report"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
	"github.com/tickdelta/tickdelta/cmd/internal/capture"
	"github.com/tickdelta/tickdelta/cmd/internal/cli"
	"github.com/tickdelta/tickdelta/cmd/internal/wholefile"
	"github.com/tickdelta/tickdelta/internal/printable"
	"github.com/tickdelta/tickdelta/internal/trace"
)

// maxAnalyzeRTT stays well within the protocol's timeouts.
const maxAnalyzeRTT = 2 * time.Second

type analyzeCommand struct {
	Capture   string        `arg:"" help:"A pcap, pcapng or trace file, compressed or not, or - for standard input."`
	Port      *int          `placeholder:"P" help:"The game server's port. Default: find it."`
	Server    string        `placeholder:"IP[:PORT]" help:"The game server's address. Default: find it."`
	Transport string        `enum:"both,udp,tcp" default:"both" help:"What to cover of a port that has both transports: both, udp or tcp."`
	RTT       time.Duration `default:"60ms" help:"Round trip between the server and its players."`
	Snapshots []string      `sep:"none" placeholder:"RULE" help:"Try this rule of the bridge in place of those offered. May be repeated."`
	HTML      string        `placeholder:"FILE" help:"Also write the report as a web page, with bandwidth over time."`
	Trace     string        `placeholder:"FILE" help:"Also write one kind of message as a .trace or .trace.zst."`
	Kind      *int          `placeholder:"N" help:"The number of that kind in the report. Default: 1."`
	JSON      bool          `help:"Print the result as one JSON object."`
}

func (*analyzeCommand) AfterApply(flags *kong.Context, con console) error {
	for _, warning := range cli.RepeatWarnings(flags) {
		fmt.Fprintln(con.log, "tickdelta: warning:", warning)
	}
	return nil
}

func (c *analyzeCommand) Validate() error {
	switch {
	case c.Port != nil && (*c.Port < 1 || *c.Port > 65535):
		return fmt.Errorf("--port is %d, want 1 to 65535", *c.Port)
	case c.RTT < 0 || c.RTT > maxAnalyzeRTT:
		return fmt.Errorf("--rtt is %v, want 0 to %v", c.RTT, maxAnalyzeRTT)
	case c.Kind != nil && c.Trace == "":
		return errors.New("--kind needs --trace")
	case c.Kind != nil && *c.Kind < 1:
		return fmt.Errorf("--kind is %d, want a number from the report", *c.Kind)
	case sameFile(c.Capture, c.HTML), sameFile(c.Capture, c.Trace):
		return errors.New("an output file is the capture itself")
	case c.HTML != "" && filepath.Clean(c.HTML) == filepath.Clean(c.Trace):
		return errors.New("--html and --trace name the same file")
	}
	_, err := c.options()
	return err
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

func (c *analyzeCommand) options() (analyze.Options, error) {
	options := analyze.Options{RTT: c.RTT}
	if c.Port != nil {
		options.Port = uint16(*c.Port)
	}
	options.Transport = map[string]capture.Transport{"udp": capture.UDP, "tcp": capture.TCP}[c.Transport]
	if err := c.nameServer(&options); err != nil {
		return options, err
	}
	if len(c.Snapshots) > tunnel.MaxRules {
		return options, fmt.Errorf("there are %d snapshots rules, and the most is %d", len(c.Snapshots), tunnel.MaxRules)
	}
	for _, text := range c.Snapshots {
		rule, err := tunnel.ParseRule(text)
		if err != nil {
			return options, err
		}
		if rule.Plugin != "" {
			return options, fmt.Errorf("snapshots rule %q: analyze runs no plugin; write the kind with --trace and give that to bench --plugin", text)
		}
		options.Rules = append(options.Rules, rule)
	}
	return options, nil
}

func (c *analyzeCommand) nameServer(options *analyze.Options) error {
	if c.Server == "" {
		return nil
	}
	text := strings.TrimSpace(c.Server)
	server, err := netip.ParseAddrPort(text)
	if err != nil {
		host, _ := netip.ParseAddr(strings.Trim(text, "[]"))
		server = netip.AddrPortFrom(host, options.Port)
	}
	switch {
	case !server.IsValid():
		return fmt.Errorf("--server is %q, want an IP address as the capture has it, with or without a port", c.Server)
	case c.Port != nil && server.Port() != options.Port:
		return errors.New("--server and --port name different ports")
	}
	options.Host = server.Addr().Unmap().WithZone("")
	options.Port = server.Port()
	return nil
}

func (c *analyzeCommand) Run(ctx context.Context, con console) error {
	options, err := c.options()
	if err != nil {
		return err
	}
	in, err := openCapture(ctx, c.Capture, con)
	if err != nil {
		return err
	}
	defer in.close()
	if ctx.Err() != nil {
		// The interrupt was how the operator ended a live capture.
		ctx = context.WithoutCancel(ctx)
	}

	// The analysis makes little garbage, so collecting early is cheap, and keeps memory close to what is in use.
	defer debug.SetGCPercent(debug.SetGCPercent(25))

	meter := newStepMeter(con, in.content.Size())
	options.Progress = meter.show
	analysis, err := analyze.Run(ctx, in.content, options)
	meter.clear()
	if err != nil {
		return fmt.Errorf("%s: %w", in.name, err)
	}
	name := filepath.Base(in.name)
	if c.JSON {
		err = con.printJSON(struct {
			Capture string `json:"capture"`
			*analyze.Result
		}{name, &analysis.Result})
	} else {
		err = report.WriteText(con.out, name, &analysis.Result)
	}
	if c.HTML != "" {
		err = errors.Join(err, wholefile.WriteFrom(c.HTML, func(w io.Writer) error { return report.WriteHTML(w, name, &analysis.Result) }))
	}
	switch {
	case analysis.Has(analyze.CauseNoPackets):
		return errors.Join(err, fmt.Errorf("%s: no packets to analyse", in.name))
	case analysis.Game == nil:
		return errors.Join(err, fmt.Errorf("%s: no game found", in.name))
	case c.Trace != "":
		return errors.Join(err, c.writeTrace(ctx, con, analysis, meter))
	}
	return err
}

func (c *analyzeCommand) writeTrace(ctx context.Context, con console, analysis *analyze.Analysis, meter *stepMeter) error {
	kind, frames := 1, 0
	if c.Kind != nil {
		kind = *c.Kind
	}
	err := wholefile.WriteFrom(c.Trace, func(w io.Writer) (err error) {
		out := trace.NewWriter(w, strings.HasSuffix(c.Trace, ".zst"))
		frames, err = analysis.Export(ctx, kind, out.Add)
		return errors.Join(err, out.Close())
	})
	meter.clear()
	if err == nil {
		fmt.Fprintf(con.log, "Wrote %s of kind %d to %s.\n", analyze.Count(frames, "message"), kind, printable.Text(c.Trace))
	}
	return err
}
