package store

import (
	"testing"
)

func TestASizeClassWastesLessThanAnEighthAndIsItsOwnClass(t *testing.T) {
	for n := minSize; n <= 256<<20; n += n/50 + 1 {
		index, size := class(n)
		if again, same := class(size); size < n || size-n > n/8 || again != index || same != size || index >= len(bytesPools) {
			t.Fatalf("%d bytes: class %d of %d bytes, which is class %d of %d", n, index, size, again, same)
		}
	}
}

type countedMemo struct{ releases int }

func (*countedMemo) Size() int  { return 1000 }
func (m *countedMemo) Release() { m.releases++ }

func TestASnapshotReleasesItsMemoWithTheLastReference(t *testing.T) {
	state, memo := NewState([]byte("state")), new(countedMemo)
	s := NewSnapshot(state, memo).Retain()
	state.Release()
	s.Release()
	if memo.releases != 0 || string(Copy([]byte("other")).B) != "other" || string(s.Baseline().State) != "state" || s.Size() != 1000+minSize {
		t.Fatalf("a held snapshot has %q in %d bytes, with %d releases", s.Baseline().State, s.Size(), memo.releases)
	}
	if s.Release(); memo.releases != 1 {
		t.Errorf("%d releases, want 1", memo.releases)
	}
}

func TestSnapshotsAreOneBaselineOnlyWithoutAMemo(t *testing.T) {
	state := NewState(nil)
	if a, b := NewSnapshot(state, nil), NewSnapshot(state, nil); a.ID() != b.ID() {
		t.Error("one state without a memo makes two baselines")
	}
	if a, b := NewSnapshot(state, new(countedMemo)), NewSnapshot(state, new(countedMemo)); a.ID() == b.ID() {
		t.Error("two memos make one baseline")
	}
}
