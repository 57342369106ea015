package parts

import (
	"fmt"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/env/envtest"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

// sending runs a transfer for a while, and returns the parts that left.
func sending(w *envtest.World, transfer *Transfer, d time.Duration) (sent []int) {
	w.RunFor(d, func() {
		for index, _, ok := transfer.Next(); ok; index, _, ok = transfer.Next() {
			sent = append(sent, index)
		}
	})
	return sent
}

func TestATransferRepeatsOnlyTheMissingParts(t *testing.T) {
	w := envtest.New(t)
	transfer := NewTransfer(&w.Path, 6)
	testkit.WantEqual(t, "parts", fmt.Sprint(sending(w, transfer, 100*time.Millisecond)), "[0 1 2 3 4 5]")
	ack := wire.PartAck{Leading: 1, Later: []byte{0b10110}}
	testkit.WantEqual(t, "progress", transfer.Ack(ack), true)
	testkit.WantEqual(t, "progress by the same ack", transfer.Ack(ack), false)
	testkit.WantEqual(t, "repairs", fmt.Sprint(sending(w, transfer, 100*time.Millisecond)), "[1 4]")
	transfer.Ack(wire.PartAck{Leading: 6})
	testkit.WantEqual(t, "done", transfer.Done(), true)
}

func TestAnAckOfPartsThatNeverLeftCompletesNothing(t *testing.T) {
	w := envtest.New(t)
	transfer := NewTransfer(&w.Path, 1000)
	sent := len(sending(w, transfer, 250*time.Millisecond))
	testkit.WantEqual(t, "parts of the first window", sent, 20)
	transfer.Ack(wire.PartAck{Leading: wire.MaxParts, Later: []byte{0xFF}})
	testkit.WantEqual(t, "done", transfer.Done(), false)
	testkit.WantEqual(t, "the next part", sending(w, transfer, time.Millisecond)[0], sent)
}

func TestATransferThatIsNotAckedSlowsDownAndFreesTheWindowWhenItsPartsAreRequeued(t *testing.T) {
	w := envtest.New(t)
	transfer := NewTransfer(&w.Path, 1000)
	sending(w, transfer, 100*time.Millisecond)
	transfer.Ack(wire.PartAck{Leading: 5})
	testkit.WantEqual(t, "a late ack means that parts were forgotten", transfer.Forgotten(wire.PartAck{}), false)
	sending(w, transfer, 5*time.Second)
	testkit.WantBetween(t, "parts in a second", len(sending(w, transfer, time.Second)), 1, 6)
	testkit.WantEqual(t, "the same ack once stuck", transfer.Forgotten(wire.PartAck{}), true)

	transfer.RequeueAll()
	testkit.WantEqual(t, "parts of the next transfer", len(sending(w, NewTransfer(&w.Path, 2), 100*time.Millisecond)), 2)
}
