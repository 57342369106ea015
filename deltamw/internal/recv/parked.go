package recv

import (
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/internal/env"
	"github.com/tickdelta/tickdelta/deltamw/internal/path"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

type parkedDelta struct {
	// delta has its numbers as the wire had them, and its payload in payload.
	delta   wire.Snapshot
	size    int
	payload *store.Bytes
	until   path.Instant
}

// parkedDeltas holds deltas whose baseline may yet come, oldest first.
type parkedDeltas struct {
	env    *env.Env
	deltas []parkedDelta
	memory int
}

func (p *parkedDeltas) len() int { return len(p.deltas) }

// fits reports whether the limits allow one more delta that takes this much memory.
func (p *parkedDeltas) fits(memory int) bool {
	return len(p.deltas) < p.env.Limits.WaitingDeltas && memory <= p.env.Limits.WaitingBytes-p.memory
}

func (p *parkedDeltas) add(delta wire.Snapshot, size int) {
	payload := store.Copy(delta.Payload)
	delta.Payload = payload.B
	p.deltas = append(p.deltas, parkedDelta{delta, size, payload, p.env.Now().Add(p.env.Limits.WaitingAge)})
	p.memory += payload.Size()
	p.env.Account.Charge(payload.Size())
}

// remove takes a delta out. The caller releases its payload.
func (p *parkedDeltas) remove(i int) parkedDelta {
	d := p.deltas[i]
	p.deltas = slices.Delete(p.deltas, i, i+1)
	p.memory -= d.payload.Size()
	p.env.Account.Charge(-d.payload.Size())
	return d
}

// runTimer reports whether the oldest delta has waited long enough, in which case the caller removes it.
func (p *parkedDeltas) runTimer() (expired bool) {
	if len(p.deltas) == 0 {
		return false
	}
	return p.env.Run(path.TimerParked, p.deltas[0].until)
}

func (p *parkedDeltas) dropStream(stream uint16) {
	for i := len(p.deltas) - 1; i >= 0; i-- {
		if p.deltas[i].delta.Stream == stream {
			p.remove(i).payload.Release()
			p.env.Drop(stream, report.OldEpoch)
		}
	}
}

func (p *parkedDeltas) clear() {
	for len(p.deltas) > 0 {
		p.remove(0).payload.Release()
	}
}

// park lets a delta wait for its baseline, within the limits.
func (r *Receiver) park(delta wire.Snapshot, size int) {
	memory := store.Footprint(len(delta.Payload))
	if delta.Delivery == wire.Every {
		// Its lane keeps order, so the baseline is not on its way.
		r.giveUp(delta, report.MissingBaseline)
		return
	}
	if memory > r.env.Limits.WaitingBytes {
		r.giveUp(delta, report.WaitingFull)
		return
	}
	for !r.parked.fits(memory) {
		r.giveUpOldestParked(report.WaitingFull)
	}
	if memory > r.env.Account.Free() {
		r.giveUp(delta, report.Memory)
		return
	}
	r.parked.add(delta, size)
}

// settleParked deals with the deltas of a stream that an install has made usable or useless, lowest target first.
func (r *Receiver) settleParked(stream uint16) {
	for {
		best := -1
		var next incoming
		for i, parked := range r.parked.deltas {
			if parked.delta.Stream != stream {
				continue
			}
			in := r.place(parked.delta, parked.size)
			if (in.unwanted != 0 || !in.lacksBase()) && (best < 0 || in.Target < next.Target) {
				best = i
				next = in
			}
		}
		if best < 0 {
			return
		}
		payload := r.parked.remove(best).payload
		r.settle(&next)
		payload.Release()
	}
}

func (r *Receiver) settle(in *incoming) {
	if in.unwanted != 0 {
		r.turnAway(in.Stream, in.unwanted)
		return
	}
	if _, err := r.verifyAndInstall(in); err != nil {
		r.hooks.Refused(in.Stream, err)
	}
}

func (r *Receiver) giveUpOldestParked(reason report.Reason) {
	d := r.parked.remove(0)
	r.giveUp(d.delta, reason)
	d.payload.Release()
}

func (r *Receiver) giveUp(delta wire.Snapshot, reason report.Reason) {
	r.env.Drop(delta.Stream, reason)
	r.askForResync(delta.Stream, delta.Base)
}
