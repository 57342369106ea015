package mux

import (
	"bytes"
	"slices"
	"time"
)

const (
	// window is how many segments may be unacknowledged, as many as on kcp2k's own reliable lane.
	window = 128
	// firstRTT stands in until an ack has come.
	firstRTT = 300 * time.Millisecond
	// slack allows for the other end's scheduler.
	slack = 20 * time.Millisecond
)

// sender keeps the segments of reliable packets until the other end has them.
//
// A segment is first sent on the channel's unreliable lane. If it seems lost it
// is sent once more, on the reliable lane, whose own repairs then see it through.
type sender struct {
	// queue starts with the segment whose number is first. So many of them have been sent.
	queue []segment
	first uint16
	sent  int

	rtt time.Duration
	// quietSince is when the last ack with news came, or the wait for one began.
	quietSince time.Duration
}

type segment struct {
	item
	sentAt time.Duration
	state  state
}

type state uint8

const (
	underWay state = iota
	lost
	// settled says that the segment has arrived or is on the reliable lane, and needs no more care.
	settled
)

func (s *sender) full() bool { return len(s.queue) >= window }

// push cuts a packet into segments of up to size bytes.
func (s *sender) push(packet []byte, size int) {
	for part := range slices.Chunk(bytes.Clone(packet), size) {
		s.queue = append(s.queue, segment{item: item{mark: markFragment, number: s.first + uint16(len(s.queue)), bytes: part}})
	}
	s.queue[len(s.queue)-1].mark = markSegment
}

// next returns a segment for its first sending, if the window has room for one.
func (s *sender) next(now time.Duration) (unsent item, ok bool) {
	if s.sent == min(len(s.queue), window) {
		return item{}, false
	}
	if _, waiting := s.deadline(); !waiting {
		s.quietSince = now
	}
	s.queue[s.sent].sentAt = now
	s.sent++
	return s.queue[s.sent-1].item, true
}

// acknowledge takes an ack, and ignores one that is stale.
func (s *sender) acknowledge(now time.Duration, ack item) {
	arrived := int(ack.number - s.first)
	if arrived > s.sent {
		return
	}
	if arrived > 0 {
		s.quietSince = now
		s.measure(now, s.queue[arrived-1])
	}
	s.queue = slices.Delete(s.queue, 0, arrived)
	s.first = ack.number
	s.sent -= arrived

	overtaken := false
	for i := min(s.sent, 8*len(ack.bytes)) - 1; i >= 0; i-- {
		switch each := &s.queue[i]; {
		case ack.bytes[i/8]>>(i%8)&1 == 1:
			overtaken = true
			each.state = settled
		case overtaken && each.state == underWay:
			each.state = lost
		}
	}
}

// measure follows the shortest round trips, since most acks have waited for a ride.
func (s *sender) measure(now time.Duration, acked segment) {
	if sample := now - acked.sentAt; acked.state == underWay {
		s.rtt = min(sample, s.rtt+(sample-s.rtt)/16)
	}
}

// deadline returns when the segments that are under way count as lost.
func (s *sender) deadline() (at time.Duration, waiting bool) {
	waiting = slices.ContainsFunc(s.queue[:s.sent], func(each segment) bool { return each.state == underWay })
	return s.quietSince + s.rtt*5/4 + AckHold + slack, waiting
}

// giveUp counts all that is under way as lost.
func (s *sender) giveUp() {
	for i := range s.queue[:s.sent] {
		if s.queue[i].state == underWay {
			s.queue[i].state = lost
		}
	}
}

// resend offers each lost segment to send, until that returns false. It reports whether none is left.
func (s *sender) resend(send func(item) bool) (done bool) {
	for i := range s.queue[:s.sent] {
		each := &s.queue[i]
		if each.state != lost {
			continue
		}
		if !send(each.item) {
			return false
		}
		each.state = settled
	}
	return true
}

// abandon counts all that has not arrived as lost, even beyond the window. Nothing may be pushed afterwards.
func (s *sender) abandon() {
	s.sent = len(s.queue)
	s.giveUp()
}
