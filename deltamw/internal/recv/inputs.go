package recv

import (
	"fmt"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// HandleInputs hands over those of a verified run of inputs that are new, in order.
// One that is refused is left for the next run to bring again.
func (r *Receiver) HandleInputs(inputs wire.Inputs) error {
	if inputs.First < r.closed[inputs.Stream] {
		r.env.Drop(inputs.Stream, report.OldEpoch)
		return nil
	}
	s, err := r.streamFor(inputs.Stream, wire.Arrival)
	if err != nil {
		return err
	}
	r.enter(s)
	defer r.oweInputAck(s)

	buf := store.Borrow()
	defer buf.Return()
	buf.B = slices.Grow(buf.B, wire.MaxInput)
	input := wire.Input{Bytes: buf.B}
	// All of the run counts for its first new input, as there is mostly just one.
	wireBytes := float64(len(inputs.Entries) + wire.InputsOverhead)
	for number, rest := inputs.First, inputs.Entries; len(rest) > 0; number++ {
		input, rest = wire.NextInput(rest, input)
		if number <= s.current() {
			continue
		}
		if limits := &r.env.Limits; len(input.Bytes) > limits.Incoming {
			return fmt.Errorf("stream %d: an input of %d bytes, %s: %w", s.id, len(input.Bytes), limits.DescribeIncoming(), report.ErrTooLarge)
		}
		message := report.Message{Stream: s.id, Delivery: wire.Arrival, Tick: input.Tick, Bytes: input.Bytes}
		admitted, err := r.receiveMessage(message, wireBytes)
		if !admitted {
			return err
		}
		wireBytes = 0
		s.installed.add(number)
		s.installedAt = r.env.Now()
	}
	return nil
}
