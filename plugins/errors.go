package plugins

import (
	"errors"

	"github.com/tickdelta/tickdelta/plugins/internal/child"
)

// Errors of [Start]. For a missing file it returns one that matches
// [io/fs.ErrNotExist], or [os/exec.ErrNotFound] after a search of PATH.
var (
	// ErrPin means that the program's SHA-256 is not [Program.SHA256].
	ErrPin = child.ErrPin
	// ErrNotPlugin means that the program does not behave as a plugin.
	ErrNotPlugin = child.ErrNotPlugin
	// ErrVersion means that the program speaks another version of the plugin protocol.
	ErrVersion = child.ErrVersion
)

// Reasons why a snapshot travels as it is.
var (
	// ErrDeclined means that the encoder refused this snapshot.
	ErrDeclined = errors.New("the plugin declined")
	// ErrWrongAnswer means that the encoder did not give back the original bytes.
	ErrWrongAnswer = errors.New("the plugin's answer is wrong")
	// ErrUnavailable means that the plugin has failed, is late or busy, or that its host is closed.
	ErrUnavailable = errors.New("the plugin is unavailable")
	// ErrMismatch means that one end has no plugin, or that the two differ.
	ErrMismatch = errors.New("the ends do not have the same plugin")
)
