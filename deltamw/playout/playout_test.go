package playout_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/playout"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

const (
	tickTime  = time.Second / 30
	frameTime = time.Second / 60
	// Ticks wrap within each match.
	firstTick = math.MaxUint32 - 500
)

var start = time.Unix(1e9, 0)

type arrival struct {
	tick uint32
	at   time.Duration
}

// match returns a minute of arrivals, without those that a later one has overtaken.
func match(seed uint64, loss float64, delay func(sent time.Duration) time.Duration, jitter time.Duration) (arrivals []arrival) {
	rng := rand.New(rand.NewPCG(seed, 1))
	for tick := range uint32(1800) {
		sent := time.Duration(tick) * tickTime
		at := sent + delay(sent) + time.Duration(rng.Float64()*float64(jitter))
		if rng.Float64() >= loss {
			arrivals = append(slices.DeleteFunc(arrivals, func(a arrival) bool { return a.at > at }), arrival{tick, at})
		}
	}
	return arrivals
}

func steady(time.Duration) time.Duration { return 30 * time.Millisecond }

// draw plays a match in which an entity's position is the tick, and fails at a step backwards.
func draw(t *testing.T, b *playout.Buffer, arrivals []arrival, each func(now time.Duration, step float64, frame playout.Frame)) {
	t.Helper()
	drawn := 0.0
	for now := time.Duration(0); now < time.Minute; now += frameTime {
		for ; len(arrivals) > 0 && arrivals[0].at <= now; arrivals = arrivals[1:] {
			b.Add(firstTick+arrivals[0].tick, binary.LittleEndian.AppendUint32(nil, arrivals[0].tick), start.Add(arrivals[0].at))
		}
		frame, ok := b.Sample(start.Add(now))
		if !ok {
			continue
		}
		earlier, later := binary.LittleEndian.Uint32(frame.Earlier), binary.LittleEndian.Uint32(frame.Later)
		position := float64(earlier) + frame.T*float64(later-earlier)
		if position < drawn || frame.EarlierTick != firstTick+earlier || frame.LaterTick != firstTick+later {
			t.Fatalf("at %v the entity moves from %v to %v in %+v", now, drawn, position, frame)
		}
		each(now, position-drawn, frame)
		drawn = position
	}
}

func TestASteadyMoverIsDrawnSmoothlyThroughLossAndJitter(t *testing.T) {
	for seed := range uint64(10) {
		b := playout.Buffer{TickRate: float64(seed % 2 * 30)}
		var delays time.Duration
		draw(t, &b, match(seed, 0.05, steady, 40*time.Millisecond), func(now time.Duration, step float64, frame playout.Frame) {
			delays += frame.Delay
			tick, ok := b.ServerTick(start.Add(now), 100*time.Millisecond)
			miss := math.Remainder(tick-firstTick-float64(now)/float64(tickTime), 1<<32)
			if now > 2*time.Second && (step > 0.6 || !ok || math.Abs(miss) > 0.5) {
				t.Fatalf("seed %d at %v: a step of %v ticks, and the server's tick is missed by %v", seed, now, step, miss)
			}
		})
		stats := b.Stats()
		delay := delays / time.Duration(stats.Frames)
		t.Logf("%.2f%% of frames starved, at a delay of %v", 100*float64(stats.Starved)/float64(stats.Frames), delay.Round(time.Millisecond))
		if stats.Starved > stats.Frames/100 || delay > 150*time.Millisecond {
			t.Errorf("seed %d starves too often, or waits too long", seed)
		}
	}
}

func TestTheDelayFollowsTheLink(t *testing.T) {
	longerRoute := func(sent time.Duration) time.Duration {
		if sent > 20*time.Second {
			return 230 * time.Millisecond
		}
		return steady(sent)
	}
	draw(t, new(playout.Buffer), match(1, 0, longerRoute, 0), func(now time.Duration, _ float64, frame playout.Frame) {
		isSettled := now > 10*time.Second && now < 20*time.Second || now > 45*time.Second
		if now > 22*time.Second && frame.Starved || isSettled && frame.Delay > tickTime+10*time.Millisecond {
			t.Fatalf("at %v: %+v", now, frame)
		}
	})
}

func TestAnEarlierTickStartsOverAndARepeatedOneReplaces(t *testing.T) {
	var b playout.Buffer
	if _, ok := b.Sample(start); ok {
		t.Error("an empty buffer has a frame")
	}
	for i, tick := range []uint32{100, 5, 5} {
		b.Add(tick, []byte{byte(i)}, start)
		if frame, _ := b.Sample(start); frame.EarlierTick != tick || frame.Earlier[0] != byte(i) {
			t.Errorf("state %d gives %+v", i, frame)
		}
	}
}

func TestAFrameOutlastsAddsAndTheBufferIsBounded(t *testing.T) {
	var b playout.Buffer
	b.Add(0, []byte{0}, start)
	frame, _ := b.Sample(start)
	for tick := range uint32(1000) {
		b.Add(1+tick, []byte{1}, start)
	}
	if frame.Earlier[0] != 0 || b.Stats().Dropped != 1001-128 {
		t.Errorf("the frame is %+v after %+v", frame, b.Stats())
	}
}

func TestTheSteadyStateAllocatesNothing(t *testing.T) {
	var b playout.Buffer
	state, tick := make([]byte, 1000), uint32(0)
	second := func() {
		for range 30 {
			tick++
			b.Add(tick, state, start.Add(time.Duration(tick)*tickTime))
			b.Sample(start.Add(time.Duration(tick) * tickTime))
		}
	}
	if allocations := testing.AllocsPerRun(1, second); allocations > 0 {
		t.Errorf("%v allocations in a second", allocations)
	}
}

func TestFieldsBlendAsTheirSchemaSays(t *testing.T) {
	s := testkit.Must(schema.New(schema.Type{Name: "ship", Fields: []schema.Field{
		{Name: "x", Kind: schema.Float64},
		{Name: "heading", Kind: schema.Angle, Bits: 8, Turn: 256},
		{Name: "score", Kind: schema.Int, Bits: 16},
		{Name: "fuel", Kind: schema.Uint, Bits: 16, Interpolate: schema.InterpolateLinear},
		{Name: "target", Kind: schema.Float64, Optional: true},
		{Name: "tilt", Kind: schema.Float64, Len: 4, Interpolate: schema.InterpolateQuaternion},
	}}))
	build := func(generation uint32, x, heading float64, count int64, tilt [4]float64, ids ...uint64) schema.Snapshot {
		builder := schema.NewBuilder(s)
		for _, id := range ids {
			row := builder.Add(0, id, generation*uint32(id/3))
			row.Field(0).SetFloat64(x)
			row.Field(1).SetFloat64(heading)
			row.Field(2).SetInt(count)
			row.Field(3).SetUint(uint64(count))
			if generation == 0 {
				row.Field(4).SetFloat64(8)
			}
			for i, part := range tilt {
				row.Field(5).At(i).SetFloat64(part)
			}
		}
		return testkit.Must(s.Read(testkit.Must(builder.Finish(nil))))
	}
	fields := s.Types()[0].Fields
	var got []string
	for _, pair := range playout.Pairs(nil, build(0, 10, 250, 9, [4]float64{0, 0, 0, 1}, 1, 2, 3), build(1, 20, 10, 4, [4]float64{0, 0, -0.8, -0.6}, 0, 2, 3)) {
		var numbers []float64
		for i := range 5 {
			numbers = append(numbers, playout.Number(&fields[i], pair[0].Field(i), pair[1].Field(i), 0.5))
		}
		got = append(got, fmt.Sprintf("%v %.2f", numbers, playout.Rotation(&fields[5], pair[0].Field(5), pair[1].Field(5), 0.5)))
	}
	const unblended = "[10 250 9 9 8] [0.00 0.00 0.00 1.00]"
	if want := []string{unblended, "[15 258 9 6 8] [0.00 0.00 0.45 0.89]", unblended}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestALoneStateAfterAPauseIsDrawn(t *testing.T) {
	var b playout.Buffer
	now := start
	for tick := range uint32(60) {
		now = now.Add(tickTime)
		b.Add(tick, nil, now)
		b.Sample(now)
	}
	now = now.Add(5 * time.Second)
	b.Sample(now)
	b.Add(60, nil, now)
	frame, _ := b.Sample(now.Add(time.Second))
	testkit.WantEqual(t, "the tick that is drawn", frame.EarlierTick, 60)
}
