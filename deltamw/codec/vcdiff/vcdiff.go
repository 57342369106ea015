// Package vcdiff writes and reads VCDIFF, the byte delta format of RFC 3284.
// [Encode] and [Decode] work alone, and [New] offers them as a codec without a
// memo, whose payloads are whole VCDIFF files that other decoders take.
//
// The RFC defines only the delta. Acks and baselines belong to tickdelta's protocol.
package vcdiff

import "github.com/tickdelta/tickdelta/deltamw/codec"

// New returns the codec named "vcdiff".
func New() codec.Codec { return deltaCodec{} }

type deltaCodec struct{}

func (deltaCodec) Name() string { return "vcdiff" }

func (deltaCodec) Encode(dst []byte, base codec.Baseline, target []byte) ([]byte, codec.Memo, error) {
	return Encode(dst, base.State, target), nil, nil
}

func (deltaCodec) Decode(dst []byte, base codec.Baseline, payload []byte, limit int) ([]byte, codec.Memo, error) {
	out, err := Decode(dst, base.State, payload, limit)
	return out, nil, err
}
