// Package codec is the contract between the protocol and a compressor. A
// [Codec] turns a baseline and a target into a payload and back. It knows
// nothing of connections, acks or loss.
//
// The packages below this one implement it, and codectest checks an
// implementation.
package codec

import "errors"

// Errors of a [Codec]. Match them with [errors.Is].
var (
	// ErrMalformed means that a payload is not one that Encode could have made.
	ErrMalformed = errors.New("codec: malformed payload")
	// ErrTooLarge means that a payload rebuilds more bytes than the limit.
	ErrTooLarge = errors.New("codec: state too large")
)

// Memo is what a codec has learned up to one snapshot. It never travels: each
// end derives the target's memo from the baseline and the payload, and gets
// the same one. A memo does not change once it has been returned, and refers
// neither to another memo nor to the caller's bytes.
type Memo interface {
	// Size returns the bytes of memory that the memo holds. Limits act on it, so
	// it depends on the memo's content alone, and not on what a pool had to offer.
	Size() int
	// Release hands the memo back for reuse. Its owner calls it at most once.
	Release()
}

// Baseline is a snapshot that both ends hold. A nil Memo stands for the
// codec's initial one and goes with any State. The zero Baseline is the empty
// one, against which a full snapshot is coded.
type Baseline struct {
	State []byte
	Memo  Memo
}

// Release releases the baseline's memo, if it has one.
func (b Baseline) Release() {
	if b.Memo != nil {
		b.Memo.Release()
	}
}

// Codec codes a state as its difference from a baseline.
//
// Its methods may be called from several goroutines at once, with the same
// baseline too. They neither change nor keep their arguments, and dst overlaps
// none of the others. With an error they return dst as it was, and no memo.
//
// A codec either always returns a memo or never does. The payloads of one that
// never does depend only on the two states, so many clients can share them.
// Two codecs with the same name, and the same schema if they have one, take
// each other's payloads and memos.
type Codec interface {
	// Name identifies the payload format in the handshake. A changed format
	// takes a new name.
	Name() string

	// Encode appends to dst the payload that rebuilds target from base. It also
	// returns the target's memo, which the caller owns. The payload may be empty,
	// or larger than target.
	Encode(dst []byte, base Baseline, target []byte) ([]byte, Memo, error)

	// Decode appends to dst the state that payload rebuilds from base. It also
	// returns that state's memo, which the caller owns. Whatever the payload, it
	// appends at most limit bytes, takes time and memory in proportion to limit
	// and its inputs, and does not panic. It need not notice every corruption,
	// nor a wrong baseline: the protocol's checksum does that.
	Decode(dst []byte, base Baseline, payload []byte, limit int) ([]byte, Memo, error)
}

// Structured is a [Codec] whose states must follow a schema.
type Structured interface {
	Codec

	// Schema describes the schema for the handshake. Equal schemas give equal
	// bytes, which the caller does not change.
	Schema() []byte

	// Check returns an error that names the cause unless state follows the schema.
	Check(state []byte) error

	// Agree returns the codec for the part of the schema that a peer knows too,
	// given the peer's Schema bytes, which may be anything. Both ends arrive at
	// the same part. If the schemas conflict, the error names the field.
	Agree(peerSchema []byte) (Agreed, error)
}

// Agreed is a [Structured] codec for the part of a schema that both ends know.
// Where that is the whole local schema, its Schema equals the local codec's,
// and the caller can skip Narrow and Widen.
type Agreed interface {
	Structured

	// Narrow appends to dst a state of the local schema, cut down to the agreed one.
	Narrow(dst, state []byte) ([]byte, error)

	// Widen appends to dst a state of the agreed schema as one of the local
	// schema, with defaults in the fields that the peer lacks. It appends at
	// most limit bytes, or returns ErrTooLarge.
	Widen(dst, state []byte, limit int) ([]byte, error)
}
