// Package cli runs a command line, so that both programs report mistakes alike and with the same exit codes.
package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/tickdelta/tickdelta/internal/printable"
	"github.com/tickdelta/tickdelta/internal/version"
)

// The exit codes.
const (
	ExitOK     = 0
	ExitFailed = 1
	ExitUsage  = 2
)

type usageError struct{ error }

// Usage marks an error as a mistake in the flags or settings.
func Usage(err error) error { return usageError{err} }

// Program is one of the two commands.
type Program struct {
	Name string
	// Out takes the help and the version, and Log the errors.
	Out, Log io.Writer
}

// Parse reads args into a kong grammar. If the command is nil, Parse has
// answered the user itself, and the program should exit with the code.
func (p Program) Parse(grammar any, args []string, options ...kong.Option) (command *kong.Context, code int) {
	answered := false
	parser := kong.Must(grammar, append(options,
		kong.Name(p.Name),
		kong.Vars{"version": version.Line(p.Name)},
		kong.Writers(p.Out, p.Log),
		kong.Exit(func(int) { answered = true }))...)
	command, err := parser.Parse(args)
	if answered {
		return nil, ExitOK
	}
	if err == nil {
		return command, ExitOK
	}
	if parse, ok := errors.AsType[*kong.ParseError](err); ok {
		command = parse.Context
	}
	if len(args) == 0 && command != nil {
		parser.Stdout = p.Log
		_ = command.PrintUsage(false) // there is nowhere else to report a failure
		return nil, ExitUsage
	}
	return nil, p.Report(command, Usage(printable.Error(err)))
}

// Report writes an error, if there is one, and returns the exit code. command may be nil.
func (p Program) Report(command *kong.Context, err error) int {
	if err == nil {
		return ExitOK
	}
	for line := range strings.SplitSeq(printable.Lines(err.Error()), "\n") {
		fmt.Fprintf(p.Log, "%s: %s\n", p.Name, line)
	}
	if !errors.As(err, new(usageError)) {
		return ExitFailed
	}
	name := p.Name
	if command != nil && command.Selected() != nil {
		name = command.Selected().FullPath()
	}
	fmt.Fprintf(p.Log, "Run \"%s --help\" for usage.\n", name)
	return ExitUsage
}
