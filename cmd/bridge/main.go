// Command bridge carries an unmodified game's traffic over tickdelta: `bridge
// server` runs beside the game's server, and `bridge client` beside a player.
// docs/bridge.md is the operator's guide.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/tickdelta/tickdelta/internal/version"
)

const (
	exitOK     = 0
	exitFailed = 1
	exitUsage  = 2
)

type commandLine struct {
	Version kong.VersionFlag `help:"Print the release and the wire version."`

	Server serverCommand `cmd:"" help:"Run beside a game's server."`
	Client clientCommand `cmd:"" help:"Run beside a player's game."`
	Check  checkCommand  `cmd:"" help:"Check a settings file, and the files that it names."`
}

// process is what a command has of the world.
type process struct {
	out, log io.Writer
	// signals has those that stop the process.
	signals <-chan os.Signal
}

// usageError is a mistake in the settings that shows only after the flags have been parsed.
type usageError struct{ error }

// AfterApply refuses --allow "", which would allow everyone when a shell variable is not set.
func (*commandLine) AfterApply(flags *kong.Context) error {
	for _, step := range flags.Path {
		if step.Flag != nil && step.Flag.Name == "allow" && step.Flag.Target.Len() == 0 {
			return errors.New("--allow names no address; leave it out to allow everyone")
		}
	}
	return nil
}

func main() {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	os.Exit(run(os.Args[1:], process{out: os.Stdout, log: os.Stderr, signals: signals}))
}

func run(args []string, p process) int {
	answered := false
	parser := kong.Must(&commandLine{},
		kong.Name("bridge"),
		kong.Description("Carry an unmodified game's traffic in fewer bytes."),
		kong.Vars{"version": version.Line("bridge")},
		kong.Writers(p.out, p.log),
		kong.Exit(func(int) { answered = true }),
		kong.WithHyphenPrefixedParameters(true),
		kong.Bind(p))
	command, err := parser.Parse(args)
	if answered {
		return exitOK
	}
	if parse, ok := errors.AsType[*kong.ParseError](err); ok {
		command = parse.Context
		err = usageError{err}
	} else if err == nil {
		err = command.Run()
	}
	if err == nil {
		return exitOK
	}
	for line := range strings.Lines(err.Error()) {
		fmt.Fprintln(p.log, "bridge:", strings.TrimSuffix(line, "\n"))
	}
	if !errors.As(err, new(usageError)) {
		return exitFailed
	}
	name := "bridge"
	if command != nil && command.Selected() != nil {
		name = command.Selected().FullPath()
	}
	fmt.Fprintf(p.log, "Run \"%s --help\" for usage.\n", name)
	return exitUsage
}
