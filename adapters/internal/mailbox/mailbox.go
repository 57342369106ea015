// Package mailbox is the half of a transport.Channel that every adapter shares:
// the messages that wait for Receive, the reason for the end, and the counters.
package mailbox

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"sync"
	"time"

	"github.com/tickdelta/tickdelta/internal/printable"
	"github.com/tickdelta/tickdelta/transport"
)

// A lane is full once this many bytes wait in it. The unreliable lane has room
// for the pieces of a large snapshot, since it cannot ask the sender to wait.
const (
	reliableCapacity   = 64 << 10
	unreliableCapacity = 256 << 10
	// keptBuffer is the most memory that an empty lane holds on to.
	keptBuffer = 16 << 10
	// recordHeader is a message's size and its place in the order of arrival.
	recordHeader = 8
)

// Why a channel has ended.
var (
	ErrClosedHere   = fmt.Errorf("%w by this end", transport.ErrClosed)
	ErrClosedByPeer = fmt.Errorf("%w by the peer", transport.ErrClosed)
)

// Broken returns the error of a channel that cause has ended. A cause may quote
// the peer, as with its reason for closing, so its text is made safe to print.
func Broken(cause error) error {
	return fmt.Errorf("%w: %w", transport.ErrClosed, printable.Error(cause))
}

// TimedOut returns the error of a channel whose peer has been silent.
func TimedOut(silence time.Duration) error {
	return fmt.Errorf("%w: timed out, nothing from the peer for %v", transport.ErrClosed, silence)
}

// Stats has the fields of the adapters' types of that name, which explain them.
type Stats struct {
	Busy, Overflowed, Unsent, Malformed uint64
	// These are for the adapter to fill in.
	BytesSent, BytesReceived         uint64
	DatagramsSent, DatagramsReceived uint64
}

// Box holds received messages. Its methods may be called from any goroutine.
type Box struct {
	readable, writable, room chan struct{}

	mu       sync.Mutex
	lanes    [2]bytes.Buffer
	arrivals uint32
	lastCall bool
	err      error
	stats    Stats
}

// New returns an empty box.
func New() *Box {
	return &Box{readable: make(chan struct{}, 1), writable: make(chan struct{}, 1), room: make(chan struct{}, 1)}
}

// Put keeps a copy of msg, unless the channel has ended. A full unreliable lane
// drops its oldest messages. The reliable lane takes anything: ask Full first.
func (b *Box) Put(lane transport.Lane, msg []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err != nil {
		return
	}
	queue := &b.lanes[lane]
	for lane == transport.Unreliable && queue.Len() >= unreliableCapacity {
		pop(queue)
		b.stats.Overflowed++
	}
	b.arrivals++
	queue.Grow(recordHeader + len(msg))
	header := binary.LittleEndian.AppendUint32(queue.AvailableBuffer(), uint32(len(msg)))
	queue.Write(binary.LittleEndian.AppendUint32(header, b.arrivals))
	queue.Write(msg)
	signal(b.readable)
}

// pop returns the oldest message, valid until the queue is written to.
func pop(queue *bytes.Buffer) []byte {
	return queue.Next(int(binary.LittleEndian.Uint32(queue.Next(recordHeader))))
}

// Full reports whether the reliable lane wants no more for now.
func (b *Box) Full() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.err == nil && !b.lastCall && b.lanes[transport.Reliable].Len() >= reliableCapacity
}

// WaitForRoom returns once Full is false. Only one goroutine may wait.
func (b *Box) WaitForRoom() {
	for b.Full() {
		<-b.room
	}
}

// TakeTheRest makes Full false for good. It is for a connection that has ended,
// whose reader must reach that end even if nobody ever receives.
func (b *Box) TakeTheRest() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lastCall = true
	signal(b.room)
}

// Receive implements [transport.Channel]. Messages leave in the order they came.
func (b *Box) Receive(ctx context.Context, dst []byte) ([]byte, transport.Lane, error) {
	for ctx.Err() == nil {
		if msg, lane, err := b.take(dst); err != nil || len(msg) > len(dst) {
			return msg, lane, err
		}
		select {
		case <-b.readable:
		case <-ctx.Done():
		}
	}
	return dst, 0, ctx.Err()
}

func (b *Box) take(dst []byte) ([]byte, transport.Lane, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	reliable, unreliable := b.lanes[transport.Reliable].Bytes(), b.lanes[transport.Unreliable].Bytes()
	lane := transport.Unreliable
	switch {
	case len(reliable) == 0 && len(unreliable) == 0:
		return dst, 0, b.err
	case len(unreliable) == 0 || len(reliable) > 0 && cameBefore(reliable, unreliable):
		lane = transport.Reliable
		signal(b.room)
	}
	queue := &b.lanes[lane]
	dst = append(dst, pop(queue)...)
	if queue.Len() == 0 && queue.Cap() > keptBuffer {
		*queue = bytes.Buffer{}
	}
	return dst, lane, nil
}

func cameBefore(record, other []byte) bool {
	return int32(binary.LittleEndian.Uint32(record[4:])-binary.LittleEndian.Uint32(other[4:])) < 0
}

// End makes err, which wraps ErrClosed, follow the messages that wait. The
// first reason stands.
func (b *Box) End(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err == nil {
		b.err = err
	}
	signal(b.readable)
	signal(b.writable)
	signal(b.room)
}

// Close ends the channel from this side and drops the messages that wait.
func (b *Box) Close() {
	b.End(ErrClosedHere)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lanes = [2]bytes.Buffer{}
}

// Err returns why the channel has ended, or nil.
func (b *Box) Err() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.err
}

// Writable implements [transport.Channel].
func (b *Box) Writable() <-chan struct{} { return b.writable }

// WakeSender makes Writable yield.
func (b *Box) WakeSender() { signal(b.writable) }

// Busy counts a refused Send and returns its error.
func (b *Box) Busy() error {
	b.count(&b.stats.Busy)
	return transport.ErrBusy
}

// CountUnsent counts a datagram that the network would not take.
func (b *Box) CountUnsent() { b.count(&b.stats.Unsent) }

// CountMalformed counts a datagram that made no sense.
func (b *Box) CountMalformed() { b.count(&b.stats.Malformed) }

func (b *Box) count(counter *uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	*counter++
}

// Stats returns the counters.
func (b *Box) Stats() Stats {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.stats
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
