package simulation

import (
	"hash/crc32"

	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// wiretap checks one end's packets in one session, knowing only what crossed the network.
type wiretap struct {
	version int
	// chained says that the end may name a base that is not acked.
	chained bool
	// confirmed has the targets that an ack or an answer to a probe has named.
	confirmed map[number]bool
	encodings map[piece]uint32
}

// number is a target in the bits that a delta has for its base.
type number struct {
	stream uint16
	low    uint64
}

// piece is a part, or with index -1 a whole snapshot.
type piece struct {
	number
	index int
}

func newWiretap(version int, chained bool) wiretap {
	return wiretap{version, chained && version > 1, map[number]bool{}, map[piece]uint32{}}
}

func (w wiretap) number(stream uint16, target uint64) number {
	if w.version == 1 {
		return number{stream, wire.LowBits(target, 16)}
	}
	return number{stream, wire.LowBits(target, wire.ShortBaseBits)}
}

// arrives sees a packet on its way to the end, after the network has done its worst.
func (w wiretap) arrives(packet []byte) {
	for len(packet) > 0 {
		frame, rest, err := wire.Split(packet, w.version)
		if err != nil {
			return
		}
		packet = rest
		for riders := frame.Riders; len(riders) > 0; {
			var rider wire.Rider
			rider, riders = riders.Next()
			if rider.Kind == wire.KindShortAck {
				w.confirmed[w.number(rider.Stream, rider.Low)] = true
			}
		}
		switch frame.Kind {
		case wire.KindAck:
			ack, _ := frame.Ack()
			w.confirmed[w.number(ack.Stream, ack.Target)] = true
		case wire.KindHoldings:
			answer, _ := frame.Holdings()
			w.confirmed[w.number(answer.Stream, answer.Newest)] = true
		}
	}
}

func (w wiretap) leaves(packet []byte) {
	for len(packet) > 0 {
		frame, rest, err := wire.Split(packet, w.version)
		check(err)
		packet = rest
		switch frame.Kind {
		case wire.KindSnapshot:
			w.snapshot(frame, true)
		case wire.KindPart:
			part, err := frame.Part()
			check(err)
			w.piece(part.Stream, part.Target, part.Index, part.Data)
		case wire.KindShard:
			shard, err := frame.Shard()
			check(err)
			w.piece(shard.Stream, shard.Target, shard.Index, shard.Data)
		}
	}
}

func (w wiretap) piece(stream uint16, target uint64, index int, data []byte) {
	if index == 0 {
		frame, _, err := wire.Split(data, w.version)
		check(err)
		w.snapshot(frame, false)
	}
	w.once(piece{number{stream, target}, index}, crc32.ChecksumIEEE(data))
}

func (w wiretap) snapshot(frame wire.Frame, whole bool) {
	s, err := frame.Snapshot()
	check(err)
	target := number{s.Stream, s.Target}
	if s.BaseBits != 0 {
		base := w.number(s.Stream, s.Base)
		if !w.confirmed[base] && !w.chained {
			failf("R1, R2: a delta of stream %d names base %d, which no ack has confirmed", s.Stream, s.Base)
		}
		target = w.number(s.Stream, s.Base+s.Target)
	}
	// The short numbers of version 2 come round again within a match.
	if whole && (w.version == 1 || s.BaseBits == 0) {
		w.once(piece{target, -1}, s.Checksum^crc32.ChecksumIEEE(s.Payload))
	}
}

func (w wiretap) once(p piece, sum uint32) {
	if earlier, seen := w.encodings[p]; seen && earlier != sum {
		failf("R5: target %d of stream %d was sent in two encodings", p.low, p.stream)
	}
	w.encodings[p] = sum
}
