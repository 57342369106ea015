// Package blockcheck holds the check that a streaming encoder makes of its input.
package blockcheck

import (
	"fmt"

	"github.com/tickdelta/tickdelta/deltamw/codec"
)

// Check returns an error unless block has a legal number of entries, whose sizes add up to its bytes.
func Check(block *codec.Block) error {
	if n := len(block.Entries); n < 1 || n > codec.MaxEntries {
		return fmt.Errorf("the block has %d messages, and must have 1 to %d", n, codec.MaxEntries)
	}
	rest := len(block.Bytes)
	for i, entry := range block.Entries {
		if entry.Size < 0 || entry.Size > rest {
			return fmt.Errorf("message %d of the block has size %d, with %d bytes left", i, entry.Size, rest)
		}
		rest -= entry.Size
	}
	if rest != 0 {
		return fmt.Errorf("%d bytes of the block belong to no message", rest)
	}
	return nil
}
