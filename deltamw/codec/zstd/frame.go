package zstd

import (
	"encoding/binary"
	"errors"

	"github.com/klauspost/compress/zstd"
)

// The layout of a frame, from RFC 8878, section 3.1.1.
const (
	frameMagic = "\x28\xb5\x2f\xfd"
	// An 8-byte content size and a window descriptor; no checksum or dictionary id.
	frameDescriptor  = 3 << 6
	windowDescriptor = (largeWindowLog - 10) << 3

	blockHeaderSize = 3
	maxBlockSize    = 128 << 10
	lastBlockFlag   = 1
)

// stripFrame drops what the decoder can work out for itself.
func stripFrame(frame []byte) (form, []byte, error) {
	var header zstd.Header
	blocks, err := header.DecodeAndStrip(frame)
	if err != nil {
		return 0, nil, err
	}
	if len(blocks) < blockHeaderSize {
		return 0, nil, errors.New("frame has no block")
	}
	if blocks[0]&lastBlockFlag == 0 {
		return blocksWithHeaders, blocks, nil
	}
	return form(blocks[0] >> 1 & 3), blocks[blockHeaderSize:], nil
}

// appendFrame is the inverse of stripFrame, for a state of size bytes.
func appendFrame(dst []byte, shape form, body []byte, size int) []byte {
	dst = append(append(dst, frameMagic...), frameDescriptor, windowDescriptor)
	dst = binary.LittleEndian.AppendUint64(dst, uint64(size))
	if shape != blocksWithHeaders {
		blockSize := len(body)
		if shape == runBlock {
			blockSize = size
		}
		header := blockSize<<3 | int(shape)<<1 | lastBlockFlag
		dst = append(dst, byte(header), byte(header>>8), byte(header>>16))
	}
	return append(dst, body...)
}

// mostBytesFrom bounds what a body can rebuild, so that a size which it cannot
// back is refused before memory is set aside for it.
func mostBytesFrom(shape form, body []byte) int64 {
	switch shape {
	case rawBlock:
		return int64(len(body))
	case blocksWithHeaders:
		return int64(len(body)/(blockHeaderSize+1)) * maxBlockSize
	}
	return maxBlockSize
}
