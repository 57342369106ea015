package vectors

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/transport"
)

// facts is what a client's packets have told the server, in words that leave out
// all that is the client's choice: long or short forms, carriers, order and repeats.
type facts struct {
	// keys has one for each session that the client's hellos have named.
	keys []wire.Key
	told []string
}

// take removes a fact, and reports whether the client had told it.
func (f *facts) take(fact string) bool {
	before := len(f.told)
	f.told = slices.DeleteFunc(f.told, func(each string) bool { return each == fact })
	return len(f.told) < before
}

// find returns a fact that begins with the given words, or "".
func (f *facts) find(words string) string {
	for _, each := range f.told {
		if strings.HasPrefix(each+" ", words+" ") {
			return each
		}
	}
	return ""
}

func (f *facts) add(words ...any) {
	fact := strings.TrimSpace(fmt.Sprintln(words...))
	if !slices.Contains(f.told, fact) {
		f.told = append(f.told, fact)
	}
}

// read takes in a packet of version 2.
func (f *facts) read(lane transport.Lane, packet []byte) error {
	f.add("packet")
	for len(packet) > 0 {
		frame, rest, err := wire.Split(packet, 2)
		if err != nil {
			return err
		}
		if needsReliableLane(frame.Kind) && lane != transport.Reliable {
			return fmt.Errorf("a message of kind %#02x is on the unreliable lane", byte(frame.Kind))
		}
		if err := f.readFrame(frame); err != nil {
			return err
		}
		f.readRiders(frame.Riders)
		packet = rest
	}
	return nil
}

func needsReliableLane(kind wire.Kind) bool {
	return slices.Contains([]wire.Kind{
		wire.KindBlock, wire.KindNamedBlock, wire.KindPiece, wire.KindRestart, wire.KindReceiptProbe, wire.KindClose,
	}, kind)
}

func (f *facts) readFrame(frame wire.Frame) error {
	switch frame.Kind {
	case wire.KindHello:
		hello, err := frame.Hello()
		key := wire.NewKey(hello.From, hello.Echo)
		if !slices.Contains(f.keys, key) {
			f.keys = append(f.keys, key)
		}
		return err
	case wire.KindSnapshot, wire.KindBlock, wire.KindNamedBlock:
		// Their checksums cover what they rebuild, so the witness judges them.
		return nil
	}
	if !slices.ContainsFunc(f.keys, func(key wire.Key) bool { return frame.Verify(&key) == nil }) {
		return errors.New("a checksum holds under the ids of none of its hellos")
	}
	return f.readControl(frame)
}

func (f *facts) readControl(frame wire.Frame) error {
	switch frame.Kind {
	case wire.KindAck:
		m, err := frame.Ack()
		f.add("ack", m.Stream, wire.LowBits(m.Target, wire.AckBits))
		return err
	case wire.KindReceipt:
		m, err := frame.Receipt()
		f.addReceipt(m)
		return err
	case wire.KindPartAck:
		m, err := frame.PartAck()
		f.add("partack", m.Stream, m.Target, m.Leading)
		return err
	case wire.KindResync:
		m, err := frame.Resync()
		f.add("resync", m.Stream, wire.LowBits(uint64(m.Base), wire.ShortBaseBits))
		return err
	case wire.KindHoldings:
		m, err := frame.Holdings()
		f.add("holdings", m.Stream, m.Stamp, m.Base, m.HoldsBase, m.Newest)
		return err
	case wire.KindStreamClosed:
		m, err := frame.Closure()
		f.add("closed", m.Stream, m.Bound)
		return err
	case wire.KindPong:
		stamp, err := frame.Stamp()
		f.add("pong", stamp)
		return err
	case wire.KindReceiptProbe:
		f.add("receiptprobe")
	}
	return nil
}

func (f *facts) addReceipt(m wire.Receipt) {
	f.add("receipt", wire.LowBits(m.Taken, wire.ReceiptBits))
	if m.Broken {
		f.add("broken", m.Arrived, m.Next)
	}
	if m.Stamp != 0 {
		f.add("answer", m.Stamp, m.Taken, m.Arrived, m.Next, m.Broken)
	}
}

func (f *facts) readRiders(riders wire.Riders) {
	for len(riders) > 0 {
		var rider wire.Rider
		rider, riders = riders.Next()
		switch rider.Kind {
		case wire.KindShortAck:
			f.add("ack", rider.Stream, rider.Low)
		case wire.KindShortReceipt:
			f.add("receipt", rider.Low)
		}
	}
}
