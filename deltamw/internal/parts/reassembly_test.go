package parts

import (
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/env"
	"github.com/tickdelta/tickdelta/deltamw/internal/env/envtest"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

func newReassembly(w *envtest.World) *Reassembly {
	a := NewReassembly(w.Env, func(size int) bool { return size <= w.Account.Free() })
	return &a
}

func piece(target uint64, index, count int, data string) Piece {
	return Piece{Part: wire.Part{Target: target, Index: index, Count: count, WantAck: true, Data: []byte(data)}}
}

func (a *Reassembly) mustAdd(t *testing.T, p Piece) string {
	t.Helper()
	whole, _, err := a.Add(nil, p)
	testkit.NoError(t, err)
	return string(whole)
}

func TestPartsComeTogetherInAnyOrderAndAreAcked(t *testing.T) {
	w := envtest.New(t)
	a := newReassembly(w)
	for _, p := range []Piece{piece(1, 3, 4, "d"), piece(1, 0, 4, "a"), piece(1, 3, 4, "d"), piece(1, 2, 4, "c")} {
		testkit.WantEqual(t, "the message so far", a.mustAdd(t, p), "")
	}
	acks := func() []wire.Frame {
		return envtest.Packet(2, func(p *wire.Packer) { a.PackAcks(p, new(wire.Key), nil) })
	}
	ack := testkit.Must(acks()[0].PartAck())
	testkit.WantEqual(t, "leading and later parts", [2]int{ack.Leading, int(ack.Later[0])}, [2]int{1, 0b110})
	testkit.WantEqual(t, "further acks", len(acks()), 0)

	testkit.WantEqual(t, "the message", a.mustAdd(t, piece(1, 1, 4, "b")), "abcd")
	testkit.WantEqual(t, "duplicates", w.Log.Drops[report.Duplicate], 1)
	testkit.WantEqual(t, "memory", w.Account.Used(), 0)
}

func TestPiecesThatDoNotFitTogetherAreRefusedAndFreed(t *testing.T) {
	shard := func(index int, data string) Piece {
		p := piece(1, index, 3, data)
		p.Shard = true
		return p
	}
	large := string(make([]byte, 600))
	for name, c := range map[string]struct {
		first, second Piece
		memory        int
		want          error
	}{
		"another count":        {piece(1, 0, 3, "a"), piece(1, 1, 4, "b"), 1 << 20, wire.ErrMalformed},
		"another size":         {shard(0, "a"), shard(4, "bb"), 1 << 20, wire.ErrMalformed},
		"a shard among parts":  {piece(1, 0, 3, "a"), shard(4, "b"), 1 << 20, wire.ErrMalformed},
		"a part among shards":  {shard(4, "a"), piece(1, 0, 3, "bb"), 1 << 20, wire.ErrMalformed},
		"more than the limit":  {piece(1, 0, 3, large), piece(1, 1, 3, large), 1 << 20, report.ErrTooLarge},
		"more than the memory": {piece(1, 0, 3, large), piece(1, 1, 3, "b"), 700, report.ErrMemory},
	} {
		t.Run(name, func(t *testing.T) {
			w := envtest.New(t)
			w.Limits.Incoming = 1000
			w.Account = store.NewAccount(c.memory, nil)
			a := newReassembly(w)
			a.mustAdd(t, c.first)
			_, _, err := a.Add(nil, c.second)
			testkit.WantError(t, err, c.want)
			testkit.WantEqual(t, "memory", w.Account.Used(), 0)
		})
	}
}

func TestIncompleteSnapshotsAreBoundedInCountAndTime(t *testing.T) {
	w := envtest.New(t)
	a := newReassembly(w)
	for target := range uint64(100) {
		a.mustAdd(t, piece(target, wire.MaxParts-1, wire.MaxParts, "a"))
	}
	kept := w.Limits.Streams + w.Limits.PendingRecords
	testkit.WantBetween(t, "memory, whatever count is declared", w.Account.Used(), kept, kept*128)
	testkit.WantEqual(t, "shed while in use", a.ShedIdle(), false)
	w.Advance(env.IdleAfter)
	testkit.WantEqual(t, "shed when idle", a.ShedIdle(), true)
	a.DropUseless(0, func(target uint64) bool { return target == 99 })

	w.RunFor(w.Limits.Stall+time.Second, a.RunTimers)
	testkit.WantEqual(t, "incomplete ones", w.Log.Drops[report.Incomplete], 98)
	testkit.WantEqual(t, "memory", w.Account.Used(), 0)
}
