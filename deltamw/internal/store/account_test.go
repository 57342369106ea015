package store

import (
	"testing"

	"github.com/tickdelta/tickdelta/internal/testkit"
)

func TestBytesThatSeveralPartsHoldCountOnce(t *testing.T) {
	a := NewAccount(10_000, nil)
	state := NewState(make([]byte, 1024))
	snapshot := NewSnapshot(state, new(countedMemo))
	testkit.WantEqual(t, "cost of the snapshot", a.SnapshotCost(snapshot), 2024)
	a.Retain(state)
	testkit.WantEqual(t, "cost once its state is held", a.SnapshotCost(snapshot), 1000)
	a.RetainSnapshot(snapshot)
	testkit.WantEqual(t, "used", a.Used(), 2024)
	testkit.WantEqual(t, "refund while the snapshot is held", a.Refund(state), 0)

	a.ReleaseSnapshot(snapshot)
	testkit.WantEqual(t, "refund after that", a.Refund(state), 1024)
	a.Release(state)
	a.Release(nil)
	a.ReleaseSnapshot(nil)
	testkit.WantEqual(t, "free", a.Free(), 10_000)
	testkit.WantEqual(t, "references", state.refs.Load(), 2)
}

func TestAccountsShareAPoolUntilTheyLeaveIt(t *testing.T) {
	pool := NewPool(150)
	a, b := NewAccount(100, pool), NewAccount(100, pool)
	a.Charge(90)
	testkit.WantEqual(t, "free for each", [2]int{a.Free(), b.Free()}, [2]int{10, 60})
	testkit.WantEqual(t, "the pool decides", [2]bool{a.Pooled(), b.Pooled()}, [2]bool{false, true})

	a.LeavePool()
	a.LeavePool()
	a.Charge(-90)
	testkit.WantEqual(t, "used in the pool", pool.Used(), 0)
}
