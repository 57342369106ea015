package plugins

import (
	"context"

	"github.com/tickdelta/tickdelta/plugins/internal/child"
	"github.com/tickdelta/tickdelta/plugins/internal/pool"
)

// Errors of [Start]. For a missing file it returns one that matches
// [io/fs.ErrNotExist], or [os/exec.ErrNotFound] after a search of PATH.
var (
	// ErrPin means that the program's SHA-256 is not [Program.SHA256].
	ErrPin = child.ErrPin
	// ErrNotPlugin means that the program did not come up as a plugin. If it ended
	// and said why, the error's text is that reason.
	ErrNotPlugin = child.ErrNotPlugin
	// ErrVersion means that the program speaks another version of the plugin protocol.
	ErrVersion = child.ErrVersion
)

// Program says how to run a plugin. It runs with the host's rights: there is no sandbox.
type Program struct {
	// Path is the file to run. A bare name is looked up in PATH.
	Path string
	Args []string
	// Env is the environment, as "NAME=value". Nothing of the host's is passed on.
	Env []string
	// SHA256, if set, is the hash in hex that the file must have at every start.
	SHA256 string
}

// Start runs a plugin as a child process, and as more of them when the load calls
// for it. They live until the Host is closed or this process ends. The context
// bounds only the start of the first.
func Start(ctx context.Context, program Program, options Options) (*Host, error) {
	start := pool.StartHost.(func(context.Context, pool.Program, Options) (*Host, error))
	return start(ctx, child.Program(program), options)
}
