package env_test

import (
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/internal/env"
	"github.com/tickdelta/tickdelta/deltamw/internal/env/envtest"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
)

func TestMakeRoomShedsTheCheapestFirstAndNoMoreThanItNeeds(t *testing.T) {
	w := envtest.New(t)
	w.Account = store.NewAccount(100, nil)
	w.Account.Charge(100)
	held := [2]int{3, 3}
	for i := range held {
		w.Shedders = append(w.Shedders, func() bool {
			if held[i] == 0 {
				return false
			}
			held[i]--
			w.Account.Charge(-10)
			return true
		})
	}
	testkit.WantEqual(t, "room for 35", w.MakeRoom(func() int { return 35 }), true)
	testkit.WantEqual(t, "things held", held, [2]int{0, 2})
	testkit.WantEqual(t, "room for 61", w.MakeRoom(func() int { return 61 }), false)
}

func TestWhatNeedsNothingFitsAPoolThatIsOverItsLimit(t *testing.T) {
	w := envtest.New(t)
	pool := store.NewPool(10)
	w.Account = store.NewAccount(100, pool)
	other := store.NewAccount(100, pool)
	other.Charge(50)
	testkit.WantEqual(t, "room for nothing", w.MakeRoom(func() int { return 0 }), true)
	testkit.WantEqual(t, "room for a byte", w.MakeRoom(func() int { return 1 }), false)
	testkit.WantError(t, w.NoRoom(7, 1), report.ErrMemory, "stream 7", "Config.Pool")
	w.Account.LeavePool()
	testkit.WantError(t, w.NoRoom(7, 1), report.ErrMemory, "Limits.Memory")
}

func TestTheFastLaneIsTheUnreliableOneIfThereIsOne(t *testing.T) {
	w := envtest.New(t)
	testkit.WantEqual(t, "of both", w.FastLane(), transport.Unreliable)
	w.Lanes = transport.Limits{Reliable: 1 << 20}
	testkit.WantEqual(t, "of a reliable one", w.FastLane(), transport.Reliable)
	testkit.WantEqual(t, "its packets", w.PacketSize(transport.Reliable), env.MaxPacket)
}
