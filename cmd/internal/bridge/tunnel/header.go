package tunnel

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/internal/enet/wire"
)

// ErrMalformed means that a message from the other end breaks the tunnel's protocol.
var ErrMalformed = errors.New("malformed tunnel message")

// MaxHeader is the most that Pack adds to a message.
const MaxHeader = 2 + 2*binary.MaxVarintLen64 + MaxRules*(1+binary.MaxVarintLen32)

// position is a message's place in the order of its channel. The nth message
// that went on an Every stream is at {n, 0}, and the others count on from it.
type position struct{ every, since uint64 }

func (p position) compare(q position) int {
	return cmp.Or(cmp.Compare(p.every, q.every), cmp.Compare(p.since, q.since))
}

// need names a snapshot that was reliable for the game. Later messages of its
// channel wait until it, or newer state of the same rule, has arrived.
type need struct {
	rule uint8
	tick uint32
}

type header struct {
	channel  uint8
	delivery wire.Delivery
	at       position
	needs    []need
}

// positioned reports whether the position is written out. On an Every stream the receiver counts.
func (h *header) positioned(carrier deltamw.Delivery) bool {
	return carrier != deltamw.Every && h.delivery != wire.Unsequenced
}

func (h *header) append(dst []byte, carrier deltamw.Delivery) []byte {
	dst = append(dst, h.channel, byte(h.delivery)|byte(len(h.needs))<<2)
	if h.positioned(carrier) {
		dst = binary.AppendUvarint(binary.AppendUvarint(dst, h.at.every), h.at.since)
	}
	for _, n := range h.needs {
		dst = binary.AppendUvarint(append(dst, n.rule), uint64(n.tick))
	}
	return dst
}

// parse reads a header, and returns the game's bytes that follow it.
func (h *header) parse(b []byte, carrier deltamw.Delivery) ([]byte, error) {
	if len(b) < 2 {
		return nil, fmt.Errorf("%w: its header is cut short", ErrMalformed)
	}
	*h = header{channel: b[0], delivery: wire.Delivery(b[1] & 3)}
	needs, reliable := int(b[1]>>2), h.delivery == wire.Reliable
	if h.delivery > wire.Unsequenced || needs > MaxRules ||
		carrier == deltamw.Every && !reliable || carrier == deltamw.Arrival && reliable {
		return nil, fmt.Errorf("%w: flags %#02x on a stream that is %v", ErrMalformed, b[1], carrier)
	}
	b = b[2:]
	ok := true
	number := func(most uint64) uint64 {
		n, width := binary.Uvarint(b)
		if width <= 0 || n > most {
			ok = false
			return 0
		}
		b = b[width:]
		return n
	}
	if h.positioned(carrier) {
		h.at = position{every: number(math.MaxUint64), since: number(math.MaxUint64)}
	}
	for range needs {
		h.needs = append(h.needs, need{rule: uint8(number(MaxRules - 1)), tick: uint32(number(math.MaxUint32))})
	}
	if !ok {
		return nil, fmt.Errorf("%w: a number in its header is cut short or too large", ErrMalformed)
	}
	return b, nil
}
