// Command tickdelta is the developer's toolbox: it shows the middleware at work
// and measures it on recordings. docs/reference/cli.md describes each subcommand.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/tickdelta/tickdelta/cmd/internal/cli"
	"github.com/tickdelta/tickdelta/cmd/internal/replay"
	"github.com/tickdelta/tickdelta/internal/bench"
)

// commandLine lists the subcommands. Each has a file of its own, with a Run
// method that may take a context.Context and a console. A Validate method's
// error counts as bad usage.
type commandLine struct {
	Version kong.VersionFlag `help:"Print the release and the wire version."`

	Demo     demoCommand     `cmd:"" help:"Play a built-in match over KCP with loss, and show the bytes saved."`
	Compare  compareCommand  `cmd:"" help:"Say from traces what tickdelta would save on the wire, and how to use it."`
	Bench    benchCommand    `cmd:"" help:"Measure codecs on traces: bytes and time per frame."`
	Replay   replayCommand   `cmd:"" help:"Send a trace through the whole stack, over loopback with a bad network."`
	Analyze  analyzeCommand  `cmd:"" help:"Predict from a packet capture what the bridge would save."`
	Generate generateCommand `cmd:"" help:"Write typed C#, TypeScript or C that reads the snapshots of a schema."`
	Schema   schemaCommand   `cmd:"" help:"Work with schema files."`
	Vcdiff   vcdiffCommand   `cmd:"" help:"Make and apply standard byte deltas between files."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second interrupt ends the program at once.
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, os.Args[1:], console{out: os.Stdout, log: os.Stderr}))
}

func run(ctx context.Context, args []string, con console) int {
	program := cli.Program{Name: "tickdelta", Out: con.out, Log: con.log}
	command, code := program.Parse(&commandLine{}, args,
		kong.Description("Try and measure delta compression of game snapshots."),
		kong.Vars{
			"codecs":     strings.Join(bench.Codecs(), ", "),
			"wireCodecs": strings.Join(wireCodecs(), ", "),
			"transport":  replay.DefaultTransport(),
			"transports": strings.Join(replay.Transports(), ", "),
		},
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Bind(con))
	if command == nil {
		return code
	}
	err := command.Run()
	if err != nil && ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	return program.Report(command, err)
}
