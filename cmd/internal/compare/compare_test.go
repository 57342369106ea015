package compare

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/internal/trace"
	"github.com/tickdelta/tickdelta/transport"
)

var usual = Options{Transport: "kcp", RoundTrip: 100 * time.Millisecond, Framing: 2, TypeSize: 1}

// series returns a trace with a message every 50 ms.
func series(count int, message func(i int) []byte) *trace.Trace {
	recording := &trace.Trace{Name: "match"}
	for i := range count {
		recording.Frames = append(recording.Frames, trace.Frame{Time: time.Duration(i) * 50 * time.Millisecond, Data: message(i)})
	}
	return recording
}

func world(i int) []byte { return fmt.Appendf(testkit.Noise(1, 600), "tick %d", i) }

func compared(tb testing.TB, recording *trace.Trace, options Options) *Result {
	tb.Helper()
	result, err := Run(tb.Context(), recording, options, func(string) {})
	testkit.NoError(tb, err)
	return result
}

func (r *Result) outcome(tb testing.TB, name string) Outcome {
	tb.Helper()
	i := slices.IndexFunc(r.Ways, func(o Outcome) bool { return o.Name == name })
	if i < 0 {
		tb.Fatalf("there is no way %q; the failures are %q", name, r.Failures)
	}
	return r.Ways[i]
}

func TestBothDirectionsAreCountedDownToIP(t *testing.T) {
	result := compared(t, series(60, func(i int) []byte { return testkit.Noise(uint64(i), 100) }), usual)
	none := result.outcome(t, "none")
	if none.Forward != (Cost{60, 60 * (28 + 24 + 2 + 100)}) || none.Back != (Cost{60, 60 * (28 + 24)}) || none.Ratio != 1 {
		t.Errorf("without compression it is %+v", none)
	}
	for _, o := range result.Ways {
		var sum uint64
		for _, bytes := range o.Timeline {
			sum += bytes
		}
		if sum != o.Bytes || o.Bytes != o.Forward.Bytes+o.Back.Bytes {
			t.Errorf("the parts of %+v do not add up", o)
		}
	}
	if advice := result.Advice; advice.Helps || len(advice.Code) > 0 || !strings.Contains(advice.Text, "would not help") {
		t.Errorf("for noise the advice is %+v", advice)
	}
}

func TestOnlyWhatFitsTheLaneIsTriedAndAdvised(t *testing.T) {
	testenv.NothingToRace(t)
	for name, n := range networks {
		for lane, exists := range map[transport.Lane]bool{transport.Reliable: n.reliable, transport.Unreliable: n.unreliable} {
			options := usual
			options.Transport = name
			options.Lane = lane
			if !exists {
				testkit.WantError(t, options.Check(), nil, "--lane")
				continue
			}
			want := "Post"
			if lane == transport.Reliable {
				want = map[bool]string{true: "netconn", false: "Send"}[n.byteStream]
			}
			result := compared(t, series(40, world), options)
			if !strings.HasPrefix(result.Advice.Way, want) || len(result.Failures) > 0 {
				t.Errorf("%s, %v: the advice is %+v, and the failures %q", name, lane, result.Advice, result.Failures)
			}
		}
	}
}

func TestAConnIsMeasuredOnTheLanesThatItsAdapterHas(t *testing.T) {
	options := usual
	options.Transport = "enet"
	options.State = true
	reliable := compared(t, series(40, world), options)
	options.Lane = transport.Unreliable
	unreliable := compared(t, series(40, world), options)
	if a, b := reliable.outcome(t, "Publish").Cost, unreliable.outcome(t, "Publish").Cost; a != b {
		t.Errorf("the same Conn costs %+v and %+v", a, b)
	}
	for _, o := range reliable.Ways {
		if strings.Contains(o.Name, "chained") {
			t.Errorf("%q is offered where the setting has no effect", o.Name)
		}
	}
}

func TestFieldsIsAdvisedForTheStatesStreamAlone(t *testing.T) {
	if line := endpointWay(deltamw.Latest, byFields, false).code[0]; !strings.Contains(line, "{StreamCodecs:") {
		t.Errorf("after %q, Send would refuse all that is no snapshot", line)
	}
}

func TestAPauseCostsKeepAlivesOnlyWhereAConnSendsThem(t *testing.T) {
	recording := series(2, world)
	recording.Frames[1].Time = time.Minute
	options := usual
	if sent := compared(t, recording, options).outcome(t, "Send").Datagrams; sent < 90 {
		t.Errorf("a minute on kcp-go takes %d datagrams", sent)
	}
	options.Transport = "kcp2k"
	if sent := compared(t, recording, options).outcome(t, "Send").Datagrams; sent > 30 {
		t.Errorf("a minute on an adapter that watches its peer takes %d datagrams", sent)
	}
}

func TestATraceOfWeeksIsRefusedAtOnce(t *testing.T) {
	recording := series(3, world)
	recording.Frames[2].Time = math.MaxUint32 * time.Millisecond
	_, err := Run(t.Context(), recording, usual, func(string) {})
	testkit.WantError(t, err, nil, "--length")
	options := usual
	options.Length = time.Second
	if played := compared(t, recording, options).Messages; played != 2 {
		t.Errorf("%d messages were played", played)
	}
}

func TestSkippingIsAdvisedOnlyForStateAndOnlyIfItKeepsUp(t *testing.T) {
	outcomes := []Outcome{
		{Name: "none", Ratio: 1},
		{Name: "deflate", Ratio: 0.6},
		{Name: "simple", Ratio: 0.5, Tickdelta: true},
		{Name: "hardly better", Ratio: 0.49, Tickdelta: true},
		{Name: "skipping", Ratio: 0.3, Tickdelta: true, way: way{needsState: true}},
		{Name: "slow", Ratio: 0.1, Tickdelta: true, Skipped: 50, way: way{needsState: true}},
	}
	if advice := advise(outcomes, 100, false); advice.Way != "simple" || !advice.Helps || !strings.Contains(advice.Text, "--state: skipping") {
		t.Errorf("for messages the advice is %+v", advice)
	}
	if advice := advise(outcomes, 100, true); advice.Way != "skipping" || advice.Rival != "deflate" {
		t.Errorf("for state the advice is %+v", advice)
	}
	outcomes[1].Ratio = 0.4
	if advice := advise(outcomes[:4], 100, false); advice.Helps {
		t.Errorf("beside a better rival the advice is %+v", advice)
	}
}

func TestOddTracesAreComparedOrRefusedByName(t *testing.T) {
	testenv.NothingToRace(t)
	backwards := series(30, world)
	slices.Reverse(backwards.Frames)
	flood := series(20000, func(int) []byte { return []byte("x") })
	for i := range flood.Frames {
		flood.Frames[i].Time = 0
	}
	someEmpty := series(30, func(i int) []byte { return world(i)[:i%2*50] })
	for _, recording := range []*trace.Trace{series(1, world), backwards, flood, someEmpty} {
		if result := compared(t, recording, usual); len(result.Failures) > 0 || result.Messages != len(recording.Frames) {
			t.Errorf("of %d frames: %d messages, and the failures %q", len(recording.Frames), result.Messages, result.Failures)
		}
	}
	huge := compared(t, series(1, func(int) []byte { return make([]byte, 1<<20+1) }), usual)
	if huge.Advice.Way != "netconn" || len(huge.Failures) == 0 || !strings.Contains(huge.Failures[0], "Limits.Snapshot") {
		t.Errorf("for a huge message the advice is %+v, and the failures %q", huge.Advice, huge.Failures)
	}
	_, err := Run(t.Context(), series(3, func(int) []byte { return nil }), usual, func(string) {})
	testkit.WantError(t, err, nil, "empty")

	ctx, cancel := context.WithCancel(t.Context())
	_, err = Run(ctx, series(3, world), usual, func(string) { cancel() })
	testkit.WantError(t, err, context.Canceled)
}

func TestTypesShowWhichMessageDoesNotCompress(t *testing.T) {
	options := usual
	options.TypeOffset = 1
	options.TypeSize = 4
	types := compared(t, series(90, func(i int) []byte {
		switch i % 3 {
		case 0:
			return append([]byte("-move"), world(0)[:200]...)
		case 1:
			return append([]byte("-talk"), testkit.Noise(uint64(i), 100)...)
		}
		return []byte{0, byte(i)}
	}), options).Types
	talk, move, other := types[0], types[1], types[len(types)-1]
	if talk.Name != `"talk"` || talk.CodedBytes < 29*100 || move.Name != `"move"` || move.Bytes != 30*205 || move.CodedBytes > 600 ||
		other.Name != otherTypes || other.Messages != 30-(shownTypes-2) {
		t.Errorf("the types are %+v", types)
	}
}

// messageTraces are those that docs/guides/dropin.md gives figures for.
var messageTraces = []string{"msgs-channeld-inputs", "msgs-goworld", "msgs-q3", "bzflag-tcp-down"}

const played = 25 * time.Second

func recorded(tb testing.TB, name string) (*trace.Trace, Options) {
	options := usual
	options.Length = played
	return testkit.Must(trace.Load(testenv.Data(tb, "traces", name+".trace.zst"))), options
}

func TestTheDropInBeatsDeflateOnRecordedMessages(t *testing.T) {
	testenv.NothingToRace(t)
	mean := 1.0
	for _, name := range messageTraces {
		recording, options := recorded(t, name)
		result := compared(t, recording, options)
		ours := result.outcome(t, "netconn").Ratio
		ofDeflate := ours / result.outcome(t, "deflate stream").Ratio
		if ours > 0.92 || ofDeflate > 1.05 {
			t.Errorf("%s: %.3f of the game's bytes, and %.3f of deflate's", name, ours, ofDeflate)
		}
		mean *= math.Pow(ofDeflate, 1/float64(len(messageTraces)))
	}
	if mean > 0.9 {
		t.Errorf("%.3f of deflate's in the mean", mean)
	}
}
