package simulation

import (
	"hash/crc32"

	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// wiretap checks one end's packets in one session, knowing only what crossed the network.
type wiretap struct {
	// confirmed has the targets that an ack or an answer to a probe has named.
	confirmed map[number]bool
	encodings map[piece]uint32
}

// number is a target in the 16 bits that a delta has for its base.
type number struct{ stream, target uint16 }

// piece is a part, or with index -1 a whole snapshot.
type piece struct {
	number
	index int
}

func newWiretap() wiretap { return wiretap{map[number]bool{}, map[piece]uint32{}} }

// arrives sees a packet on its way to the end, after the network has done its worst.
func (w wiretap) arrives(packet []byte) {
	for len(packet) > 0 {
		frame, rest, err := wire.Split(packet)
		if err != nil {
			return
		}
		if packet = rest; frame.Kind == wire.KindAck {
			ack, _ := frame.Ack()
			w.confirmed[number{ack.Stream, uint16(ack.Target)}] = true
		} else if frame.Kind == wire.KindHoldings {
			answer, _ := frame.Holdings()
			w.confirmed[number{answer.Stream, uint16(answer.Newest)}] = true
		}
	}
}

func (w wiretap) leaves(packet []byte) {
	for len(packet) > 0 {
		frame, rest, err := wire.Split(packet)
		check(err)
		switch packet = rest; frame.Kind {
		case wire.KindSnapshot:
			s := w.snapshot(frame.Bytes)
			w.once(piece{number{s.Stream, uint16(s.Target)}, -1}, s.Checksum^crc32.ChecksumIEEE(s.Payload))
		case wire.KindPart:
			part, err := frame.Part()
			check(err)
			if part.Index == 0 {
				w.snapshot(part.Data)
			}
			w.once(piece{number{part.Stream, uint16(part.Target)}, part.Index}, crc32.ChecksumIEEE(part.Data))
		}
	}
}

func (w wiretap) snapshot(message []byte) wire.Snapshot {
	frame, _, err := wire.Split(message)
	check(err)
	s, err := frame.Snapshot()
	check(err)
	if !s.Full {
		if s.Target += s.Base; !w.confirmed[number{s.Stream, uint16(s.Base)}] {
			failf("R1, R2: a delta of stream %d names base %d, which no ack has confirmed", s.Stream, s.Base)
		}
	}
	return s
}

func (w wiretap) once(p piece, sum uint32) {
	if earlier, seen := w.encodings[p]; seen && earlier != sum {
		failf("R5: target %d of stream %d was sent in two encodings", p.target, p.stream)
	}
	w.encodings[p] = sum
}
