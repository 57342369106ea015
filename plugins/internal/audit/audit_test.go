package audit

import (
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/codec"
)

// sized is a codec whose payload is the state, so that a test chooses the sizes.
type sized struct{ codec.Codec }

func (sized) Encode(dst []byte, _ codec.Baseline, state []byte) ([]byte, codec.Memo, error) {
	return append(dst, state...), nil, nil
}

// play returns how many of the snapshots were given to the plugin.
func play(a *Audit, snapshots, with, without int) (split int) {
	for range snapshots {
		if a.Next() {
			split++
			a.Measure(make([]byte, with), make([]byte, without))
		}
	}
	return split
}

func TestVerdictComesSoonerTheClearerItIs(t *testing.T) {
	for _, c := range []struct {
		with, without, after int
		worse                bool
	}{
		{50, 100, shortestRun, false},
		{95, 100, longestRun, false},
		{104, 100, longestRun, false},
		{5, 1, longestRun, false},
		{120, 100, longestRun, true},
		{400, 100, shortestRun, true},
		{1000, 100, glance, true},
	} {
		a := New(sized{}, new(Budget))
		play(a, c.after-1, c.with, c.without)
		early := a.Verdict()
		play(a, 1, c.with, c.without)
		want := Verdict{Worse: c.worse, SplitBytes: float64(c.with), WholeBytes: float64(c.without)}
		if early != (Verdict{}) || a.Verdict() != want {
			t.Errorf("%+v: the verdicts are %+v and then %+v", c, early, a.Verdict())
		}
	}
}

func TestADrawLeavesTheVerdict(t *testing.T) {
	a := New(sized{}, new(Budget))
	play(a, shortestRun, 400, 100)
	play(a, 2*longestPause, 100, 100)
	if !a.Verdict().Worse {
		t.Error("a plugin that gains nothing came back")
	}
	play(a, 2*longestPause, 90, 100)
	if a.Verdict().Worse {
		t.Error("a plugin that gains a tenth stayed out")
	}
}

func TestAUselessPluginGetsFewSnapshots(t *testing.T) {
	const snapshots = 50_000
	if split := play(New(sized{}, new(Budget)), snapshots, 400, 100); split > snapshots/100 {
		t.Errorf("it got %d of %d", split, snapshots)
	}
}

func TestStreamsTakeTurnsUnlessThePluginLoses(t *testing.T) {
	judged := func(with int) (count int) {
		budget := new(Budget)
		audits := make([]*Audit, 100)
		for i := range audits {
			audits[i] = New(sized{}, budget)
		}
		for range 2*shortestRun + 1 {
			for _, a := range audits {
				play(a, 1, with, 100)
			}
		}
		for _, a := range audits {
			if a.Verdict() != (Verdict{}) {
				count++
			}
		}
		return count
	}
	if good, bad := judged(50), judged(400); good == 0 || good > 25 || bad != 100 {
		t.Errorf("of 100 streams, %d were judged with a good plugin, and %d with a bad one", good, bad)
	}
}

func TestRunsDoNotPileUpWhileThePluginIsAway(t *testing.T) {
	budget := new(Budget)
	audits := make([]*Audit, 100)
	for i := range audits {
		audits[i] = New(sized{}, budget)
	}
	for range 1000 {
		for _, a := range audits {
			a.Next()
			a.Missed()
		}
	}
	judged := 0
	for range shortestRun {
		for _, a := range audits {
			play(a, 1, 50, 100)
		}
	}
	for _, a := range audits {
		if a.Verdict() != (Verdict{}) {
			judged++
		}
	}
	if judged != burst {
		t.Errorf("%d runs began with the plugin's return, want %d", judged, burst)
	}
}

func TestRunOutlastsAMissedSnapshot(t *testing.T) {
	a := New(sized{}, new(Budget))
	play(a, shortestRun-1, 400, 100)
	a.Next()
	a.Missed()
	play(a, 1, 400, 100)
	if !a.Verdict().Worse {
		t.Error("the run began afresh")
	}
}
