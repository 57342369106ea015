package deltamw

import (
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/internal/link"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

type waitingDelta struct {
	// delta has its numbers as the wire had them, and its payload in payload.
	delta   wire.Snapshot
	payload *store.Bytes
	until   link.Time
}

// waitingDeltas holds deltas whose baseline may yet come, oldest first.
type waitingDeltas struct {
	deltas []waitingDelta
	memory int
	// askedAt paces the requests for streams that have no receiver.
	askedAt link.Time
}

func (w *waitingDeltas) add(e *Endpoint, delta wire.Snapshot) {
	size := store.Footprint(len(delta.Payload))
	if Delivery(delta.Delivery) == Every {
		// Its lane keeps order, so the baseline is not on its way.
		e.giveUp(delta, ReasonMissingBaseline)
		return
	}
	if size > e.limits.WaitingBytes {
		e.giveUp(delta, ReasonWaitingFull)
		return
	}
	for len(w.deltas) == e.limits.WaitingDeltas || size > e.limits.WaitingBytes-w.memory {
		w.giveUpOldest(e, ReasonWaitingFull)
	}
	if e.memory()+size > e.limits.Memory {
		e.giveUp(delta, ReasonMemory)
		return
	}
	payload := store.Copy(delta.Payload)
	delta.Payload = payload.B
	w.deltas = append(w.deltas, waitingDelta{delta: delta, payload: payload, until: e.path.Now + e.limits.WaitingAge})
	w.memory += size
}

// remove takes a delta out. The caller releases its payload.
func (w *waitingDeltas) remove(i int) waitingDelta {
	d := w.deltas[i]
	w.deltas = slices.Delete(w.deltas, i, i+1)
	w.memory -= d.payload.Size()
	return d
}

// retry settles the deltas of a stream that an install has made usable or useless, lowest target first.
func (w *waitingDeltas) retry(e *Endpoint, stream StreamID) {
	for {
		best, next := -1, incoming{}
		for i := range w.deltas {
			if StreamID(w.deltas[i].delta.Stream) != stream {
				continue
			}
			in := e.place(w.deltas[i].delta)
			if (in.unwanted != 0 || !in.lacksBase()) && (best < 0 || in.Target < next.Target) {
				best, next = i, in
			}
		}
		if best < 0 {
			return
		}
		d := w.remove(best)
		if next.unwanted != 0 {
			e.turnAway(stream, next.unwanted)
		} else if err := e.install(&next); err != nil {
			// The packet in hand is not at fault, so only the event has this error.
			_ = e.refuse(stream, err)
		}
		d.payload.Release()
	}
}

func (w *waitingDeltas) expire(e *Endpoint) {
	if len(w.deltas) > 0 && e.path.Expired(w.deltas[0].until) {
		w.giveUpOldest(e, ReasonMissingBaseline)
	}
}

func (w *waitingDeltas) giveUpOldest(e *Endpoint, reason Reason) {
	d := w.remove(0)
	e.giveUp(d.delta, reason)
	d.payload.Release()
}

func (w *waitingDeltas) clear() {
	for len(w.deltas) > 0 {
		w.remove(0).payload.Release()
	}
}

func (e *Endpoint) giveUp(delta wire.Snapshot, reason Reason) {
	e.drop(StreamID(delta.Stream), reason)
	e.askForResync(StreamID(delta.Stream), uint16(delta.Base))
}

func (e *Endpoint) askForResync(stream StreamID, base uint16) {
	askedAt := &e.waiting.askedAt
	if r := e.receivers.byID[stream]; r != nil {
		askedAt = &r.askedAt
	}
	if e.path.Now < *askedAt+minResyncGap {
		return
	}
	*askedAt = e.path.Now
	e.stats.ResyncRequests++
	e.queueControl(wire.Resync{Stream: uint16(stream), Base: base}.Append(e.scratch[:0], &e.session.out))
}
