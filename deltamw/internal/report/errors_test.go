package report

import (
	"errors"
	"fmt"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

func TestARefusalIsCountedUnderItsCause(t *testing.T) {
	for err, want := range map[error]Reason{
		wire.ErrChecksum: Checksum, wire.ErrMalformed: Malformed, ErrFormat: Malformed,
		ErrTooLarge: TooLarge, ErrTooManyStreams: TooManyStreams, ErrMemory: Memory,
		// The game's hook may return any error, one of ours too.
		errors.Join(ErrRefused, ErrTooLarge): Refused,
	} {
		testkit.WantEqual(t, err.Error(), ReasonOf(fmt.Errorf("stream 1: %w", err)), want)
	}
}
