package pluginhost

import (
	"errors"

	"github.com/tickdelta/tickdelta/plugins/internal/pool"
)

// Reasons why a snapshot travels as it is.
var (
	// ErrDeclined means that the encoder refused this snapshot.
	ErrDeclined = pool.ErrDeclined
	// ErrWrongAnswer means that the encoder did not give back the original bytes.
	ErrWrongAnswer = pool.ErrWrongAnswer
	// ErrUnavailable means that the plugin has failed, is late or overloaded, or that its host is closed.
	ErrUnavailable = pool.ErrUnavailable
	// ErrMismatch means that one end has no plugin, or that the two differ.
	ErrMismatch = pool.ErrMismatch
	// ErrNoGain means that the stream has stopped using the plugin, because it is smaller
	// without.
	ErrNoGain = errors.New("the plugin makes the stream larger")
)
