package c_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/playout"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

// twins are the interpolation buffers of C and of Go, which get the same arrivals.
type twins struct {
	*testing.T
	c      *driver
	buffer playout.Buffer
	now    time.Duration
	tick   uint32
	rng    *rand.Rand
}

func (w *twins) arrive(size int) {
	w.c.do("arrive", w.now, w.tick, size)
	w.buffer.Add(w.tick, make([]byte, size), time.Unix(0, 0).Add(w.now))
}

func (w *twins) compareFrames(at time.Duration) {
	w.Helper()
	want, found := w.buffer.Sample(time.Unix(0, 0).Add(at))
	wantTick, known := w.buffer.ServerTick(time.Unix(0, 0).Add(at), 0)
	if !known {
		wantTick = -1
	}
	results := w.c.do("sample", at, 1)
	if !found && len(results) == 0 {
		return
	}
	var got playout.Frame
	var microseconds, tick float64
	var earlierSize, laterSize int
	testkit.Must(fmt.Sscanf(strings.Join(results, ""), "frame %d %d %g %t %g %g %d %d",
		&got.EarlierTick, &got.LaterTick, &got.T, &got.Starved, &microseconds, &tick, &earlierSize, &laterSize))
	// Each state has a size of its own, which shows that it is the right one.
	agree := got.EarlierTick == want.EarlierTick && got.LaterTick == want.LaterTick && got.Starved == want.Starved &&
		earlierSize == len(want.Earlier) && laterSize == len(want.Later) &&
		math.Abs(got.T-want.T) < 1e-3 && math.Abs(microseconds-1e6*want.Delay.Seconds()) < 10 && math.Abs(tick-wantTick) < 0.01
	if !agree {
		want.Earlier, want.Later = nil, nil
		w.Fatalf("at %v C has %q, and Go %+v and the tick %.3f", at, results, want, wantTick)
	}
}

// play has states of about this size arrive at 30 Hz with loss and jitter, and draws twice for each if draws is set.
func (w *twins) play(ticks, size int, draws bool) {
	w.Helper()
	for range ticks {
		start := w.now
		w.tick++
		w.now += time.Duration(w.rng.IntN(16000)) * time.Microsecond
		if w.rng.IntN(15) > 0 {
			w.arrive(size + w.rng.IntN(100))
		}
		w.now = start + 33*ms
		if draws {
			w.compareFrames(w.now - 16*ms)
			w.compareFrames(w.now)
		}
	}
}

func TestInterpolationBufferGivesTheFramesOfGo(t *testing.T) {
	for _, rate := range []int{0, 30} {
		t.Run(fmt.Sprint("tick rate ", rate), func(t *testing.T) {
			w := &twins{T: t, c: sanitized.driver(t), tick: math.MaxUint32 - 50, rng: rand.New(rand.NewPCG(1, 2))}
			w.buffer.TickRate = float64(rate)
			w.c.do("interpolate 1", rate)
			w.c.do("start")
			w.compareFrames(0)
			w.play(600, 0, true)
			for _, upset := range []func(){
				func() { w.now += 200 * ms },        // The round trip rises.
				func() { w.tick += 12 },             // It falls.
				func() { w.now += 5 * time.Second }, // The server pauses.
				w.loneStateAfterPause,
				func() { w.tick += 1000 },                  // It skips ticks.
				func() { w.tick = 7 },                      // It starts over.
				func() { w.arrive(500) },                   // It repeats a tick.
				func() { w.compareFrames(w.now - 100*ms) }, // The game asks for an earlier time.
				func() { w.play(100, 0, false) },           // It does not draw for a while.
				func() { w.play(40, 1<<19, false) },        // States outgrow the bound on bytes.
				func() { w.skip(90, 3*time.Second) },       // The link is out.
				func() { w.restartInBurst(200) },           // More states come at once than are kept.
			} {
				upset()
				w.play(60, 0, true)
				testkit.WantEqual(t, "the states given up", w.c.figure("undrawn"), int(w.buffer.Stats().Dropped))
			}
		})
	}
}

func (w *twins) skip(ticks uint32, duration time.Duration) {
	w.tick += ticks
	w.now += duration
}

func (w *twins) loneStateAfterPause() {
	w.skip(1, 5*time.Second)
	w.arrive(7)
	w.skip(0, time.Second)
	w.compareFrames(w.now)
}

func (w *twins) restartInBurst(count int) {
	w.tick = 0
	for range count {
		w.tick++
		w.arrive(w.rng.IntN(100))
	}
}

func TestSteadyMotionIsDrawnSmoothly(t *testing.T) {
	for name, c := range map[string]struct{ rate, stride, first int }{
		"rate given": {30, 1, 0}, "rate measured": {0, 1, 5000}, "every third tick, across the wrap": {0, 3, math.MaxUint32 - 999},
	} {
		t.Run(name, func(t *testing.T) {
			d := release.driver(t)
			d.do("interpolate 1", c.rate)
			l := newLink(t, d, path{delay: 40 * ms, jitter: 40 * ms, loss: 0.05}, deltamw.Config{})
			l.run(time.Second)
			var frames, starved, uneven int
			var drawn, tickError float64
			var delay int
			for frame := range 3600 {
				if tick := c.first + frame/2*c.stride; frame%2 == 0 {
					testkit.NoError(t, l.server.Publish(1, uint32(tick), fmt.Append(nil, tick)))
				}
				l.run(tickTime / 2)
				for _, line := range d.do("sample", l.now, 1) {
					var earlier, later uint32
					var blend, serverTick float64
					var isStarved int
					testkit.Must(fmt.Sscanf(line, "frame %d %d %f %d %d %f", &earlier, &later, &blend, &isStarved, &delay, &serverTick))
					position := (float64(earlier-uint32(c.first)) + blend*float64(later-earlier)) / float64(c.stride)
					if position < drawn {
						t.Fatalf("frame %d steps back from %f to %f", frame, drawn, position)
					}
					if math.Abs(position-drawn-0.5) > 0.1 {
						uneven++
					}
					drawn = position
					frames++
					starved += isStarved
					tickError = math.Mod(serverTick-float64(c.first)+1<<32, 1<<32)/float64(c.stride) - float64(frame+1)/2
				}
			}
			t.Logf("of %d frames %d are starved and %d uneven; the delay is %d ms, and the server's tick %.2f off", frames, starved, uneven, delay/1000, tickError)
			testkit.WantBetween(t, "frames", frames, 3580, 3600)
			testkit.WantBetween(t, "starved frames", starved, 0, frames/100)
			testkit.WantBetween(t, "frames whose step is off by a fifth", uneven, 0, frames/50)
			testkit.WantBetween(t, "the delay", time.Duration(delay)*time.Microsecond, tickTime, 200*ms)
			testkit.WantBetween(t, "the error of the server's tick", tickError, -1, 1)
		})
	}
}

func TestDelayShrinksOnACalmLinkAndSurvivesAPause(t *testing.T) {
	d := release.driver(t)
	d.do("interpolate 1 0")
	l := newLink(t, d, calm, deltamw.Config{})
	var frame []string
	for tick := range 900 {
		if tick == 300 {
			l.run(5 * time.Second)
		}
		testkit.NoError(t, l.server.Publish(1, uint32(tick), fmt.Append(nil, tick)))
		l.run(tickTime)
		if results := d.do("sample", l.now, 1); len(results) > 0 {
			frame = strings.Fields(results[0])
		}
	}
	testkit.WantEqual(t, "starved", frame[4], "0")
	testkit.WantBetween(t, "the delay", time.Duration(toInt(frame[5]))*time.Microsecond, tickTime, 45*ms)
}
