// Package fields has the two codecs for snapshots that follow a schema.
//
// [New] is the learned one. It predicts each value and range-codes what it got
// wrong, with a memo of what it has learned beside each baseline.
//
// [NewMask] sends a mask of the changed fields and their differences as
// varints. It is larger but faster, and has no memo, so clients can share its
// payloads.
//
// docs/codecs/fields.md and docs/codecs/mask.md give the formats.
package fields

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
	"github.com/tickdelta/tickdelta/deltamw/schema"
)

// New returns the codec named "fields" for snapshots of s.
//
// If s has strings, bytes or lists of plain values, the handshake also offers the later
// format "fields2", in which a value that is edited in several places costs about its
// edits. Two ends use "fields2" if both have it. Encode and Decode always use "fields".
func New(s *schema.Schema) codec.Structured {
	c := newStructured(newFields, layout.Of(s))
	if slices.ContainsFunc(c.local.Types, gainsFromEdits) {
		c.successor = newStructured(newFields2, c.local)
	}
	return c
}

// gainsFromEdits reports whether "fields" and "fields2" code a type differently.
func gainsFromEdits(t *layout.Type) bool {
	return slices.ContainsFunc(t.Blobs, func(b layout.BlobShape) bool { return !b.Nested })
}

// NewMask returns the codec named "mask" for snapshots of s.
func NewMask(s *schema.Schema) codec.Structured { return newStructured(newMask, layout.Of(s)) }

// structured adds the handling of schemas to a payload format.
type structured struct {
	codec.Codec
	format func(*layout.Schema) codec.Codec
	// Payloads follow agreed, which is all or a part of local.
	agreed, local *layout.Schema
	successor     codec.Codec
}

func newStructured(format func(*layout.Schema) codec.Codec, s *layout.Schema) *structured {
	return &structured{Codec: format(s), format: format, agreed: s, local: s}
}

// Successor implements terms.Upgradable.
func (c *structured) Successor() codec.Codec { return c.successor }

func (c *structured) Schema() []byte { return c.agreed.Fingerprint }

func (c *structured) Check(state []byte) error { return c.agreed.Check(state) }

func (c *structured) Agree(peerSchema []byte) (codec.Agreed, error) {
	agreed, err := c.agreed.Agree(peerSchema)
	if err != nil {
		return nil, err
	}
	part := &structured{Codec: c.Codec, format: c.format, agreed: agreed, local: c.agreed}
	if agreed != c.agreed {
		part.Codec = c.format(agreed)
	}
	return part, nil
}

func (c *structured) Narrow(dst, state []byte) ([]byte, error) {
	return layout.Convert(dst, state, c.local, c.agreed, math.MaxInt)
}

func (c *structured) Widen(dst, state []byte, limit int) ([]byte, error) {
	out, err := layout.Convert(dst, state, c.agreed, c.local, limit)
	if errors.Is(err, layout.ErrTooLarge) {
		err = tooLarge(limit)
	}
	return out, err
}

func tooLarge(limit int) error {
	return fmt.Errorf("%w: the snapshot passes the limit of %d bytes", codec.ErrTooLarge, limit)
}

func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %w", codec.ErrMalformed, fmt.Errorf(format, args...))
}

// inputError returns what stopped a walk over a baseline and a target, if anything.
func inputError(base, target *layout.Cursor) error {
	if base.Err != nil {
		return fmt.Errorf("baseline: %w", base.Err)
	}
	return target.Err
}

// partMask has a bit for each part of a type, as [layout.Type.Diff] sets them.
type partMask [layout.MaxParts / 64]uint64

func (m *partMask) of(t *layout.Type) []uint64 { return m[:t.Words()] }

func zigzag(v int64) uint64   { return uint64(v<<1 ^ v>>63) }
func unzigzag(v uint64) int64 { return int64(v>>1) ^ -int64(v&1) }
