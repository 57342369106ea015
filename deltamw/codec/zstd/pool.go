package zstd

import (
	"bytes"
	"fmt"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
)

const (
	// A byte's place in the baseline lies the baseline's length behind it, so
	// the window must exceed that. The small one keeps an encoder under 1 MiB.
	smallWindowLog   = 17
	largeWindowLog   = 23
	maxSmallBaseline = 120 << 10

	// copySlack lets the library copy 16 bytes at a time past a state's end.
	copySlack = 16
)

// An encoder is rebuilt when it gains or loses its dictionary, so full
// snapshots have a pool of their own. The fastest level indexes too few places
// to find its way in a large baseline.
var (
	fullEncoders  = encoderPool{level: zstd.SpeedFastest, windowLog: smallWindowLog}
	smallEncoders = encoderPool{level: zstd.SpeedFastest, windowLog: smallWindowLog}
	largeEncoders = encoderPool{level: zstd.SpeedBetterCompression, windowLog: largeWindowLog}
	decoders      sync.Pool
)

func encodersFor(base []byte) *encoderPool {
	switch {
	case len(base) == 0:
		return &fullEncoders
	case len(base) <= maxSmallBaseline:
		return &smallEncoders
	}
	return &largeEncoders
}

type encoderPool struct {
	level     zstd.EncoderLevel
	windowLog int
	idle      sync.Pool
}

func (p *encoderPool) get() (*encoder, error) {
	if enc, ok := p.idle.Get().(*encoder); ok {
		return enc, nil
	}
	return p.newEncoder()
}

func (p *encoderPool) newEncoder() (*encoder, error) {
	stream, err := zstd.NewWriter(nil,
		zstd.WithEncoderLevel(p.level),
		zstd.WithEncoderConcurrency(1),
		zstd.WithEncoderCRC(false),
		zstd.WithWindowSize(1<<p.windowLog),
		zstd.WithLowerEncoderMem(true),
		zstd.WithSingleSegment(true))
	return &encoder{stream: stream}, err
}

func (p *encoderPool) put(enc *encoder) {
	if len(enc.dictionary) == 0 || encodersCanChangeDictionary() {
		p.idle.Put(enc)
	}
}

// encodersCanChangeDictionary reports whether an encoder indexes its second
// dictionary. In klauspost/compress v1.18.4, the last release for Go 1.23, it
// keeps the index of its first and so writes frames that decode to wrong bytes.
// The game chooses the library's version, so this tries it: an encoder with a
// stale index finds no match in a dictionary that equals the input.
var encodersCanChangeDictionary = sync.OnceValue(func() bool {
	const size = 256
	rising := make([]byte, size)
	falling := make([]byte, size)
	for i := range size {
		rising[i] = byte(i)
		falling[i] = byte(size - 1 - i)
	}
	enc, err := smallEncoders.newEncoder()
	if err != nil {
		return false
	}
	if _, err := enc.compress(rising, rising); err != nil {
		return false
	}
	frame, err := enc.compress(falling, falling)
	return err == nil && len(frame) < size/2
})

type encoder struct {
	stream *zstd.Encoder
	// dictionary is a copy, because the library holds on to what it is given.
	dictionary []byte
	frame      bytes.Buffer
}

// compress returns a frame that lasts until the next call. It writes and closes
// a stream, because EncodeAll would index the dictionary a second time.
func (e *encoder) compress(base, target []byte) ([]byte, error) {
	e.frame.Reset()
	if len(base) == 0 {
		e.stream.Reset(&e.frame)
	} else {
		e.dictionary = append(e.dictionary[:0], base...)
		if err := e.stream.ResetWithOptions(&e.frame, zstd.WithEncoderDictRaw(0, e.dictionary)); err != nil {
			return nil, err
		}
	}
	if _, err := e.stream.Write(target); err != nil {
		return nil, err
	}
	err := e.stream.Close()
	return e.frame.Bytes(), err
}

type decoder struct {
	stream            *zstd.Decoder
	dictionary, frame []byte
}

// decompress appends exactly size bytes to dst, or fails.
func decompress(dst, base []byte, shape form, body []byte, size int) ([]byte, error) {
	dec, ok := decoders.Get().(*decoder)
	if !ok {
		stream, err := zstd.NewReader(nil,
			zstd.WithDecoderConcurrency(1),
			zstd.WithDecoderMaxWindow(1<<largeWindowLog),
			zstd.WithDecodeAllCapLimit(true))
		if err != nil {
			return nil, err
		}
		dec = &decoder{stream: stream}
	}
	defer decoders.Put(dec)

	dec.dictionary = append(dec.dictionary[:0], base...)
	if err := dec.stream.ResetWithOptions(nil, zstd.WithDecoderDictRaw(0, dec.dictionary)); err != nil {
		return nil, err
	}
	dec.frame = appendFrame(dec.frame[:0], shape, body, size)
	dst = slices.Grow(dst, size)
	room := dst[len(dst):len(dst):min(cap(dst), len(dst)+size+copySlack)]
	state, err := dec.stream.DecodeAll(dec.frame, room)
	if err != nil {
		return nil, err
	}
	if len(state) != size {
		return nil, fmt.Errorf("%d bytes rebuilt, %d declared", len(state), size)
	}
	return append(dst, state...), nil
}
