// Package zstd is the codec that compresses a state with Zstandard, using the
// baseline as a raw dictionary. It has no memo, so clients can share its
// payloads, and any zstd library can decode them once the frame header is put
// back. docs/codecs/zstd.md gives the format.
package zstd

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/tickdelta/tickdelta/deltamw/codec"
)

// form says what follows a payload's first number. The first three are zstd's
// block types, and stand for a frame of one block without its header.
type form uint8

const (
	rawBlock form = iota
	runBlock
	compressedBlock
	blocksWithHeaders

	formBits = 2
)

// New returns the codec named "zstd".
func New() codec.Codec { return dictionaryCodec{} }

type dictionaryCodec struct{}

func (dictionaryCodec) Name() string { return "zstd" }

func (dictionaryCodec) Encode(dst []byte, base codec.Baseline, target []byte) ([]byte, codec.Memo, error) {
	if bytes.Equal(base.State, target) {
		return dst, nil, nil
	}
	growth := int64(len(target)) - int64(len(base.State))
	if len(target) == 0 {
		return appendLead(dst, growth, rawBlock), nil, nil
	}
	pool := encodersFor(base.State)
	enc, err := pool.get()
	if err != nil {
		return dst, nil, fmt.Errorf("zstd encoder: %w", err)
	}
	frame, err := enc.compress(base.State, target)
	if err != nil {
		return dst, nil, fmt.Errorf("zstd encoder: %w", err)
	}
	defer pool.put(enc)
	shape, body, err := stripFrame(frame)
	if err != nil {
		return dst, nil, fmt.Errorf("zstd encoder: %w", err)
	}
	return append(appendLead(dst, growth, shape), body...), nil, nil
}

func (dictionaryCodec) Decode(dst []byte, base codec.Baseline, payload []byte, limit int) ([]byte, codec.Memo, error) {
	size := int64(len(base.State))
	shape := rawBlock
	body := base.State
	if len(payload) > 0 {
		lead, n := binary.Varint(payload)
		if n <= 0 {
			return dst, nil, fmt.Errorf("zstd payload has no complete size: %w", codec.ErrMalformed)
		}
		size += lead >> formBits
		shape = form(lead & (1<<formBits - 1))
		body = payload[n:]
	}
	switch {
	case size > int64(limit):
		return dst, nil, fmt.Errorf("zstd state is %d bytes, the limit is %d: %w", size, limit, codec.ErrTooLarge)
	case size < 0, size > mostBytesFrom(shape, body):
		return dst, nil, fmt.Errorf("zstd payload of %d bytes cannot hold a state of %d: %w", len(payload), size, codec.ErrMalformed)
	case shape == rawBlock && size == int64(len(body)):
		return append(dst, body...), nil, nil
	}
	out, err := decompress(dst, base.State, shape, body, int(size))
	if err != nil {
		return dst, nil, fmt.Errorf("zstd: %w: %w", err, codec.ErrMalformed)
	}
	return out, nil, nil
}

// appendLead writes the size as a change from the baseline's, which is usually
// small enough to share one byte with the form.
func appendLead(dst []byte, growth int64, shape form) []byte {
	return binary.AppendVarint(dst, growth<<formBits|int64(shape))
}
