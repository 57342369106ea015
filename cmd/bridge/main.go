// Command bridge carries an unmodified game's traffic over tickdelta: `bridge
// server` runs beside the game's server, and `bridge client` beside a player.
// docs/guides/bridge.md is the operator's guide.
package main

import (
	"errors"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/settings"
	"github.com/tickdelta/tickdelta/cmd/internal/cli"
	"github.com/tickdelta/tickdelta/internal/printable"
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
	// folder holds the program's own file.
	folder string
}

// AfterApply refuses --allow "", which would allow everyone when a shell variable is not set.
func (*commandLine) AfterApply(flags *kong.Context) error {
	for _, step := range flags.Path {
		if step.Flag != nil && step.Flag.Name == "allow" && step.Flag.Target.Len() == 0 {
			return errors.New("--allow names no address; leave it out to allow everyone")
		}
	}
	return nil
}

// warn logs what is accepted in the flags and settings, but may not do what was meant.
func warn(log *slog.Logger, flags *kong.Context, read *settings.Common) {
	for _, warning := range slices.Concat(cli.RepeatWarnings(flags), read.Warnings()) {
		log.Warn(warning)
	}
}

// given returns the names of the flags on the command line.
func given(flags *kong.Context) (names []string) {
	for _, step := range flags.Path {
		if step.Flag != nil {
			names = append(names, step.Flag.Name)
		}
	}
	return names
}

// forPlayers completes the command line of someone who has started the program
// with nothing, or has dropped an invite on it.
func forPlayers(args []string, folder string) ([]string, error) {
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") && settings.IsInvite(args[0]) {
		return append([]string{"client"}, args...), nil
	}
	if len(args) > 1 || len(args) == 1 && (args[0] != "client" || settings.ClientInEnvironment()) {
		return args, nil
	}
	invite, err := findInvite(folder)
	if invite == "" {
		return args, err
	}
	return []string{"client", invite}, nil
}

func main() {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	p := process{out: os.Stdout, log: os.Stderr, signals: signals}
	if self, err := os.Executable(); err == nil {
		p.folder = filepath.Dir(self)
	}
	os.Exit(run(os.Args[1:], p))
}

func run(args []string, p process) int {
	program := cli.Program{Name: "bridge", Out: p.out, Log: p.log}
	args, err := forPlayers(args, p.folder)
	if err != nil {
		return program.Report(nil, cli.Usage(printable.Error(err)))
	}
	command, code := program.Parse(&commandLine{}, args,
		kong.Description("Carry an unmodified game's traffic in fewer bytes. A player gives it an invite, or puts a .invite file beside it."),
		kong.WithHyphenPrefixedParameters(true),
		kong.Bind(p))
	if command == nil {
		return code
	}
	return program.Report(command, command.Run())
}
