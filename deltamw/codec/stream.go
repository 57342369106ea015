package codec

// MaxEntries is the most messages that one [Block] holds.
const MaxEntries = 1024

// Block is a run of messages that are coded together and arrive together.
type Block struct {
	// Entries describes the messages, in order. There are 1 to MaxEntries.
	Entries []Entry
	// Bytes holds the messages, one after another.
	Bytes []byte
}

// Entry describes one message of a [Block].
type Entry struct {
	// Stream is the id of the message's stream.
	Stream uint16
	// Tick is zero unless the game gave the message one.
	Tick uint32
	// Size is the message's length in bytes, which may be zero.
	Size int
}

// Add appends a copy of one message.
func (b *Block) Add(stream uint16, tick uint32, message []byte) {
	b.Entries = append(b.Entries, Entry{Stream: stream, Tick: tick, Size: len(message)})
	b.Bytes = append(b.Bytes, message...)
}

// Reset empties the block and keeps its memory.
func (b *Block) Reset() {
	b.Entries = b.Entries[:0]
	b.Bytes = b.Bytes[:0]
}

// Streamer is a [Codec] that also has a streaming form, for a sequence of messages that all
// arrive, in order. Both ends keep a model and update it with each message, so a message is
// coded with the knowledge of all earlier ones. Send uses the streaming form when both ends
// have it. The codec's name stands for both formats, so a change to either needs a new name.
type Streamer interface {
	Codec

	// NewEncoder returns the sending end of a new sequence, whose model has seen nothing.
	NewEncoder() StreamEncoder
	// NewDecoder returns the receiving end of a new sequence.
	NewDecoder() StreamDecoder
}

// StreamEncoder is the sending end of a sequence. One goroutine at a time may use it.
type StreamEncoder interface {
	// Encode appends the payload of the next block to dst, and does not keep the block.
	// Bytes that do not compress must grow very little. In particular, a block of one
	// message, without a tick and on the same stream as the message before it, grows by at
	// most one byte. After an error the encoder is of no further use.
	Encode(dst []byte, block *Block) ([]byte, error)

	// Size returns the bytes of memory held between calls, which has a fixed bound.
	Size() int
}

// StreamDecoder is the receiving end of a sequence. One goroutine at a time may use it.
type StreamDecoder interface {
	// Decode replaces the content of block with what payload rebuilds. Whatever
	// the payload, it gives at most limit bytes or returns ErrTooLarge, takes time
	// and memory in proportion to limit and the payload, and does not panic. It
	// need not notice corruption: the protocol's checksum does that. After an
	// error the decoder is of no further use.
	Decode(block *Block, payload []byte, limit int) error

	// Size returns the bytes of memory held between calls, which has a fixed bound.
	Size() int
}
