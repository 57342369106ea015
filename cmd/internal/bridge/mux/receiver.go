package mux

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// ackEvery segments get an ack at once, which keeps a download's window open.
const ackEvery = window / 8

// receiver puts segments in order, and joins them into packets.
type receiver struct {
	// largest bounds a packet.
	largest int
	next    uint16
	// early has the segments that have come before their turn.
	early map[uint16]item
	// partial is the fragments of the next packet so far.
	partial []byte
	// unacked counts the segments since the last ack. urgent says that the next should not wait.
	unacked int
	urgent  bool
}

// add takes a segment, and appends the packets that it completes.
func (r *receiver) add(packets []Delivery, arrived item) ([]Delivery, error) {
	r.unacked++
	r.urgent = r.urgent || r.unacked >= ackEvery
	if ahead := arrived.number - r.next; ahead > 0 {
		r.keep(arrived, ahead)
		return packets, nil
	}
	for ok := true; ok; arrived, ok = r.early[r.next] {
		delete(r.early, r.next)
		r.next++
		if len(r.partial)+len(arrived.bytes) > r.largest {
			return packets, ErrMalformed
		}
		packets = r.join(packets, arrived)
	}
	return packets, nil
}

// keep ignores a repeat. The sender hears at once of each new gap.
func (r *receiver) keep(arrived item, ahead uint16) {
	if ahead >= window {
		return
	}
	if r.early == nil {
		r.early = map[uint16]item{}
	}
	_, followsAnother := r.early[arrived.number-1]
	r.urgent = r.urgent || !followsAnother
	arrived.bytes = bytes.Clone(arrived.bytes)
	r.early[arrived.number] = arrived
}

func (r *receiver) join(packets []Delivery, next item) []Delivery {
	packet := next.bytes
	if next.mark == markFragment || r.partial != nil {
		r.partial = append(r.partial, next.bytes...)
		packet = r.partial
	}
	if next.mark == markFragment {
		return packets
	}
	r.partial = nil
	return append(packets, Delivery{Kind: Reliable, Bytes: packet})
}

// appendAck appends the ack for all that has come.
func (r *receiver) appendAck(dst []byte) []byte {
	if len(r.early) == 0 {
		return binary.LittleEndian.AppendUint16(append(dst, markAck), r.next)
	}
	var bits [window / 8]byte
	size := 0
	for number := range r.early {
		ahead := int(number - r.next)
		bits[ahead/8] |= 1 << (ahead % 8)
		size = max(size, ahead/8+1)
	}
	return slices.Concat(binary.LittleEndian.AppendUint16(append(dst, markGaps), r.next), []byte{byte(size)}, bits[:size])
}

// acked says that an ack has left.
func (r *receiver) acked() {
	r.unacked = 0
	r.urgent = false
}
