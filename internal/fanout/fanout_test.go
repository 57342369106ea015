package fanout_test

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/internal/fanout"
)

// work serves members that are numbers.
type work struct {
	busy  func(member int) bool
	serve func(member int) error
}

func (w *work) Busy(member int) bool   { return w.busy != nil && w.busy(member) }
func (w *work) Serve(member int) error { return w.serve(member) }

func groupOf(size int) *fanout.Group[int] {
	group := new(fanout.Group[int])
	for member := range size {
		group.Add(member)
	}
	return group
}

func useCores(t *testing.T, cores int) {
	before := runtime.GOMAXPROCS(cores)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
}

// meeting returns a function that succeeds only if count callers are inside it at once.
func meeting(count int64) func() error {
	var arrived atomic.Int64
	complete := make(chan struct{})
	return func() error {
		if arrived.Add(1) == count {
			close(complete)
		}
		select {
		case <-complete:
			return nil
		case <-time.After(10 * time.Second):
			return errors.New("the others never came")
		}
	}
}

func TestEachMemberIsServedOnceAndFailuresComeInOrder(t *testing.T) {
	useCores(t, 4)
	refused := errors.New("refused")
	for size := range 40 {
		for _, spread := range []bool{false, true} {
			group := groupOf(size)
			served := make([]int, size)
			w := &work{
				busy: func(member int) bool { return member%5 == 1 },
				serve: func(member int) error {
					served[member]++
					if member%3 == 0 {
						return refused
					}
					return nil
				},
			}
			var want []fanout.Failure[int]
			for member := 0; member < size; member += 3 {
				want = append(want, fanout.Failure[int]{Member: member, Err: refused})
			}
			for tick := 1; tick <= 2; tick++ {
				got := group.Run(w, spread)
				if !slices.Equal(got, want) || !slices.Equal(served, slices.Repeat([]int{tick}, size)) {
					t.Fatalf("%d members, spread %v, tick %d: served %v, failures %v", size, spread, tick, served, got)
				}
			}
		}
	}
}

func TestMembersComeAndGoAsInASet(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var group fanout.Group[int]
	want := map[int]bool{}
	for step := range 2000 {
		member := random.IntN(12)
		present := want[member]
		if random.IntN(2) == 0 {
			want[member] = true
			if group.Add(member) == present {
				t.Fatalf("step %d: Add(%d) returned %v", step, member, present)
			}
		} else {
			delete(want, member)
			if group.Remove(member) != present {
				t.Fatalf("step %d: Remove(%d) returned %v", step, member, !present)
			}
		}
		for member := range want {
			if !slices.Contains(group.Members(), member) {
				t.Fatalf("step %d: %v lacks %d", step, group.Members(), member)
			}
		}
		if group.Len() != len(want) {
			t.Fatalf("step %d: the members are %v, want %v", step, group.Members(), want)
		}
	}
}

func TestFailedMembersCanBeRemovedWhileGoingThroughThem(t *testing.T) {
	group := groupOf(9)
	onlyTheFourthWorks := &work{serve: func(member int) error {
		if member == 4 {
			return nil
		}
		return errors.ErrUnsupported
	}}
	for _, failure := range group.Run(onlyTheFourthWorks, false) {
		group.Remove(failure.Member)
	}
	if !slices.Equal(group.Members(), []int{4}) {
		t.Errorf("the members are %v", group.Members())
	}
}

func TestSpreadingUsesEveryCore(t *testing.T) {
	useCores(t, 3)
	meet := meeting(3)
	failures := groupOf(64).Run(&work{serve: func(int) error { return meet() }}, true)
	if len(failures) > 0 {
		t.Error(failures[0].Err)
	}
}

func TestWithoutSpreadingMembersAreServedInTurn(t *testing.T) {
	useCores(t, 4)
	group := groupOf(64)
	var order []int
	group.Run(&work{serve: func(member int) error {
		runtime.Gosched()
		order = append(order, member)
		return nil
	}}, false)
	if !slices.Equal(order, group.Members()) {
		t.Errorf("served in the order %v", order)
	}
}

func TestBusyMembersAreServedLastAndSideBySide(t *testing.T) {
	for _, spread := range []bool{false, true} {
		const members, busy = 40, 10
		meet := meeting(busy)
		var idleServed atomic.Int64
		failures := groupOf(members).Run(&work{
			busy: func(member int) bool { return member < busy },
			serve: func(member int) error {
				if member >= busy {
					idleServed.Add(1)
					return nil
				}
				if idleServed.Load() != members-busy {
					t.Errorf("spread %v: busy member %d was served before an idle one", spread, member)
				}
				return meet()
			},
		}, spread)
		if len(failures) > 0 {
			t.Errorf("spread %v: %v", spread, failures[0].Err)
		}
	}
}

func TestATickAllocatesNothingAndLeavesNoGoroutine(t *testing.T) {
	useCores(t, 4)
	before := runtime.NumGoroutine()
	group := groupOf(64)
	w := &work{
		busy:  func(member int) bool { return member%16 == 0 },
		serve: func(int) error { return errors.ErrUnsupported },
	}
	// testing.AllocsPerRun would set GOMAXPROCS to 1, and so start no helper.
	const ticks = 2000
	var start, end runtime.MemStats
	runtime.ReadMemStats(&start)
	for range ticks {
		group.Run(w, true)
	}
	runtime.ReadMemStats(&end)
	if each := (end.Mallocs - start.Mallocs) / ticks; each > 0 {
		t.Errorf("a tick makes %d allocations", each)
	}
	for deadline := time.Now().Add(10 * time.Second); runtime.NumGoroutine() > before; runtime.Gosched() {
		if time.Now().After(deadline) {
			t.Fatalf("%d goroutines are left of %d", runtime.NumGoroutine(), before)
		}
	}
}

func TestOnlyAWrapperWithADetourTakesAState(t *testing.T) {
	type wrapper struct{ fanout.Detour }
	refused := errors.New("refused")
	member := &wrapper{Detour: fanout.NewDetour(func(stream uint16, tick uint32, state []byte) (bool, error) {
		if stream != 7 || tick != 3 || string(state) != "state" {
			return false, nil
		}
		return true, refused
	})}
	if taken, err := fanout.Divert(member, 7, 3, []byte("state")); !taken || !errors.Is(err, refused) {
		t.Errorf("the wrapper's stream: taken %v, error %v", taken, err)
	}
	for _, other := range []any{member, new(wrapper), "no wrapper"} {
		if taken, err := fanout.Divert(other, 8, 3, nil); taken || err != nil {
			t.Errorf("%T: taken %v, error %v", other, taken, err)
		}
	}
}
