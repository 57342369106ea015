package bench

import (
	"fmt"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/tickdelta/tickdelta/deltamw/codec"
)

const zstdMagic = "\x28\xb5\x2f\xfd"

// plainZstd is what a game gets by compressing each snapshot alone: zstd at its
// default level, less the magic number. It serves only for comparison.
type plainZstd struct {
	encoder *zstd.Encoder
	decoder *zstd.Decoder
}

func newPlainZstd() (codec.Codec, error) {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false), zstd.WithZeroFrames(true))
	if err != nil {
		return nil, err
	}
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true))
	return plainZstd{encoder, decoder}, err
}

func (plainZstd) Name() string { return PlainZstd }

func (p plainZstd) Encode(dst []byte, _ codec.Baseline, target []byte) ([]byte, codec.Memo, error) {
	return slices.Delete(p.encoder.EncodeAll(target, dst), len(dst), len(dst)+len(zstdMagic)), nil, nil
}

func (p plainZstd) Decode(dst []byte, _ codec.Baseline, payload []byte, limit int) ([]byte, codec.Memo, error) {
	room := slices.Grow(dst, limit)[: len(dst) : len(dst)+limit]
	out, err := p.decoder.DecodeAll(append([]byte(zstdMagic), payload...), room)
	if err != nil {
		return dst, nil, fmt.Errorf("%w: %w", err, codec.ErrMalformed)
	}
	return out, nil, nil
}
