package parts

import (
	"fmt"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/internal/env"
	"github.com/tickdelta/tickdelta/deltamw/internal/path"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// MaxAbandoned is how many snapshots in a row may stay incomplete. Even at 50%
// loss, the chance that 256 of four parts each do so is under one in ten million.
const MaxAbandoned = 256

// Piece is a part or a shard.
type Piece struct {
	wire.Part
	// Shard says that Index may be that of parity. Padding is then that of [wire.Shard].
	Shard   bool
	Padding int
}

// partial is a snapshot of which some pieces have come.
type partial struct {
	*Assembly
	stream uint16
	target uint64
	// shardSize is the size of every piece if they are shards, and otherwise zero.
	shardSize int
	heardAt   path.Instant
	ackDue    bool
}

// Reassembly holds the incomplete snapshots of a connection.
type Reassembly struct {
	env *env.Env
	// makeRoom frees memory for size more bytes, if it can.
	makeRoom func(size int) bool
	// partials is ordered by when each was last heard of.
	partials []partial
	spare    []*Assembly
	// abandoned counts the incomplete snapshots since the last whole one, and abandonedAt is the time of the first.
	abandoned   int
	abandonedAt path.Instant
}

// A stream of large deltas reuses this many assemblies, so that it allocates nothing.
const maxSpare = 4

// NewReassembly returns an empty Reassembly.
func NewReassembly(e *env.Env, makeRoom func(size int) bool) Reassembly {
	return Reassembly{env: e, makeRoom: makeRoom}
}

// Add takes in a piece. If that completes its snapshot, Add appends the whole to dst.
func (a *Reassembly) Add(dst []byte, piece Piece) (whole []byte, complete bool, err error) {
	p := a.take(piece)
	err = a.addTo(p, piece)
	if err != nil {
		a.recycle(p)
		return dst, false, err
	}
	if p.Complete() {
		a.abandoned = 0
		whole = p.AppendWhole(dst)
		a.recycle(p)
		return whole[:len(whole)-piece.Padding], true, nil
	}
	if len(a.partials) == a.env.Limits.Streams+a.env.Limits.PendingRecords {
		a.abandonOldest(report.Incomplete)
	}
	if made := a.makeRoom(p.Size()); !made {
		err = a.env.NoRoom(p.stream, p.Size())
		a.recycle(p)
		return dst, false, err
	}
	p.heardAt = a.env.Now()
	p.ackDue = piece.WantAck
	a.env.Account.Charge(p.Size())
	a.partials = append(a.partials, p)
	// An honest peer's datagrams stay incomplete too, while they flood a short queue.
	if a.abandoned > MaxAbandoned && a.env.Since(a.abandonedAt) > a.env.Limits.Silence {
		a.env.Sink.Fail(fmt.Errorf("%w: it left more than %d snapshots in a row incomplete", report.ErrMisbehaving, MaxAbandoned))
	}
	return dst, false, nil
}

func (a *Reassembly) addTo(p partial, piece Piece) error {
	limits := &a.env.Limits
	switch {
	case p.Count() != piece.Count:
		return fmt.Errorf("%w: snapshot %d has %d parts, and then %d", wire.ErrMalformed, p.target, p.Count(), piece.Count)
	case p.shardSize != piece.shardSize():
		return fmt.Errorf("%w: the shards of snapshot %d differ in size", wire.ErrMalformed, p.target)
	case p.Has(piece.Index):
		a.env.Drop(p.stream, report.Duplicate)
	case len(piece.Data) > limits.Incoming+wire.MaxHead+piece.Padding-p.Len():
		return fmt.Errorf("the parts of snapshot %d add up to too much, %s: %w", p.target, limits.DescribeIncoming(), report.ErrTooLarge)
	default:
		p.Add(piece.Index, piece.Data)
	}
	return nil
}

func (p Piece) shardSize() int {
	if p.Shard {
		return len(p.Data)
	}
	return 0
}

// take removes and returns the snapshot that a piece belongs to, or a new one.
func (a *Reassembly) take(piece Piece) partial {
	for i, p := range slices.Backward(a.partials) {
		if p.stream == piece.Stream && p.target == piece.Target {
			return a.remove(i)
		}
	}
	p := partial{stream: piece.Stream, target: piece.Target, shardSize: piece.shardSize()}
	if last := len(a.spare) - 1; last >= 0 {
		p.Assembly = a.spare[last]
		a.spare = a.spare[:last]
		p.Reset(piece.Count)
	} else {
		p.Assembly = NewAssembly(piece.Count)
	}
	return p
}

func (a *Reassembly) remove(i int) partial {
	p := a.partials[i]
	a.partials = slices.Delete(a.partials, i, i+1)
	a.env.Account.Charge(-p.Size())
	return p
}

func (a *Reassembly) recycle(p partial) {
	// A map keeps the room of its entries, so that of a join is not worth keeping.
	small := p.Count() <= wire.MaxDataShards
	p.Reset(0)
	if small && len(a.spare) < maxSpare {
		a.spare = append(a.spare, p.Assembly)
	}
}

// PackAcks adds the part acks that are due. scratch is an empty buffer for one of them.
func (a *Reassembly) PackAcks(p *wire.Packer, key *wire.Key, scratch []byte) {
	var bitmap [wire.AckSpan / 8]byte
	for i := range a.partials {
		partial := &a.partials[i]
		if !partial.ackDue {
			continue
		}
		ack := wire.PartAck{Stream: partial.stream, Target: partial.target}
		ack.Leading, ack.Later = partial.Arrived(&bitmap)
		added := p.Add(ack.Append(scratch, key))
		partial.ackDue = !added
	}
}

// DropUseless drops the incomplete snapshots of a stream that an install or a closure has made useless.
func (a *Reassembly) DropUseless(stream uint16, useless func(target uint64) bool) {
	a.abandoned = 0
	for i := len(a.partials) - 1; i >= 0; i-- {
		if a.partials[i].stream == stream && useless(a.partials[i].target) {
			a.env.Drop(stream, report.Superseded)
			a.recycle(a.remove(i))
		}
	}
}

// RunTimers is patient, because a stream that shares a slow link with many gets a part only now and then.
func (a *Reassembly) RunTimers() {
	if len(a.partials) == 0 {
		return
	}
	patience := max(a.env.Limits.Silence, a.env.Limits.Stall)
	if expired := a.env.Run(path.TimerReassembly, a.partials[0].heardAt.Add(patience)); expired {
		a.abandonOldest(report.Incomplete)
	}
}

// ShedIdle is an [env.Shedder].
func (a *Reassembly) ShedIdle() bool {
	if len(a.partials) == 0 || a.env.Since(a.partials[0].heardAt) < env.IdleAfter {
		return false
	}
	a.abandonOldest(report.Memory)
	return true
}

// Clear frees everything.
func (a *Reassembly) Clear() {
	for len(a.partials) > 0 {
		a.remove(len(a.partials) - 1).Reset(0)
	}
	*a = NewReassembly(a.env, a.makeRoom)
}

func (a *Reassembly) abandonOldest(reason report.Reason) {
	p := a.remove(0)
	a.env.Drop(p.stream, reason)
	a.recycle(p)
	a.abandoned++
	if a.abandoned == 1 {
		a.abandonedAt = a.env.Now()
	}
}
