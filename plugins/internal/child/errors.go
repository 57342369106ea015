package child

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tickdelta/tickdelta/plugins/internal/pluginv1"
)

// Why a program did not start. Package plugins exports them.
var (
	ErrPin       = errors.New("wrong SHA-256")
	ErrNotPlugin = errors.New("not a tickdelta plugin")
	ErrVersion   = errors.New("wrong plugin protocol version")
)

// startError matches ErrNotPlugin, and has only the cause as its text. A good
// plugin also fails to start, as when an argument is wrong.
type startError struct{ cause error }

func (e startError) Error() string   { return e.cause.Error() }
func (e startError) Unwrap() []error { return []error{ErrNotPlugin, e.cause} }

func notPlugin(format string, args ...any) error { return startError{fmt.Errorf(format, args...)} }

// explain turns go-plugin's account of a failed start into the cause.
func (p *process) explain(err error) error {
	parts := strings.Split(p.greeting, "|")
	timedOut := errors.Is(err, context.DeadlineExceeded)
	switch {
	case errors.Is(err, context.Canceled), !p.started && timedOut:
		return err
	case !p.started && p.socketDir == "":
		return fmt.Errorf("making a folder for its socket: %w", err)
	case !p.started:
		return startError{err}
	case timedOut:
		return notPlugin("it did not answer within StartTimeout%s", p.log.lastWords())
	case p.greeting == "" && p.log.lastLine() != "":
		return notPlugin("%s (it then ended with %s)", p.log.lastLine(), p.cmd.ProcessState)
	case p.greeting == "":
		return notPlugin("it ended (%s) without a word, so it may be %v", p.cmd.ProcessState, ErrNotPlugin)
	case len(parts) < 4:
		return notPlugin("it printed %.200q in place of a plugin's handshake%s", p.greeting, p.log.lastWords())
	case parts[1] != strconv.Itoa(pluginv1.Version):
		return fmt.Errorf("%w: it speaks version %.20q, and this host %d", ErrVersion, parts[1], pluginv1.Version)
	}
	return startError{err}
}
