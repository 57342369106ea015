package codec

import "fmt"

// Raw returns the codec named "raw", which turns compression off: its payload
// is the state itself. Every receiver understands it.
func Raw() Codec { return raw{} }

type raw struct{}

func (raw) Name() string { return "raw" }

func (raw) Encode(dst []byte, _ Baseline, target []byte) ([]byte, Memo, error) {
	return append(dst, target...), nil, nil
}

func (raw) Decode(dst []byte, _ Baseline, payload []byte, limit int) ([]byte, Memo, error) {
	if len(payload) > limit {
		return dst, nil, fmt.Errorf("raw state is %d bytes, the limit is %d: %w", len(payload), limit, ErrTooLarge)
	}
	return append(dst, payload...), nil, nil
}
