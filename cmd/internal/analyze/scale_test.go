package analyze_test

import (
	"fmt"
	"math"
	"net/netip"
	"runtime"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/analyze"
	"github.com/tickdelta/tickdelta/cmd/internal/capture"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

// busyServer has players who come and go, a few at a time, and strangers who each send one packet to some port.
func busyServer(visits, strangers int) []byte {
	const stay, apart = 40, 30 * time.Second
	lines := match(stay)
	var flows [][]capture.Packet
	for visit := range visits {
		start := time.Duration(visit) * apart
		flows = append(flows, overENet(player(visit), edit(lines, func(_ int, l *line) { l.at += start }), false))
		for i := visit * strangers; i < (visit+1)*strangers; i++ {
			port := netip.AddrPortFrom(gameServer.Addr(), uint16(8000+i%50000))
			flows = append(flows, []capture.Packet{datagram(start+time.Second, player(1000+i), port, []byte("anyone?"))})
		}
	}
	return form{}.Save(merged(flows...))
}

// peakHeap returns the most live memory that an analysis had whenever it read on.
func peakHeap(t *testing.T, file []byte) (peak int64) {
	heap := func() int64 {
		var stats runtime.MemStats
		// The second collection empties the pools.
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before, reads := heap(), 0
	every := max(len(file)>>18, 1)
	analyzeFile(t, file, analyze.Options{RTT: usualRTT, Progress: func(string, int64) {
		reads++
		if reads%every == 0 {
			peak = max(peak, heap()-before)
		}
	}})
	return peak
}

func TestTenTimesTheCaptureTakesNoMoreMemory(t *testing.T) {
	testenv.NothingToRace(t)
	short := peakHeap(t, busyServer(4, 2200))
	long := peakHeap(t, busyServer(40, 2200))
	t.Logf("%d and %d bytes", short, long)
	if long > short*3/2 {
		t.Errorf("the short capture took %d bytes, and the long one %d", short, long)
	}
}

func TestACrowdIsPredictedFromASample(t *testing.T) {
	testenv.NothingToRace(t)
	const crowd = 100
	lines := match(20)
	var flows [][]capture.Packet
	for i := range crowd {
		flows = append(flows, overENet(player(i), lines, false))
	}
	one := analyzePackets(t, flows[0])
	all := analyzePackets(t, flows...)
	says(t, all, "100 players", "follows 32 players at a time, who account for 32% of the bytes")
	ratio := float64(all.Down.Total.With[learned].Bytes) / float64(one.Down.Total.With[learned].Bytes)
	if all.Down.Total.Now.Bytes != crowd*one.Down.Total.Now.Bytes || math.Abs(ratio-crowd) > 0.01 {
		t.Errorf("%d players cost %.2f times as much as one:\n%s", crowd, ratio, text(t, all))
	}
}

func TestALongCaptureHasLongerSteps(t *testing.T) {
	lines := edit(match(60), func(i int, l *line) { l.at += time.Duration(i/30) * 20 * time.Hour })
	a := analyzePackets(t, overUDP(gameServer, player(1), lines))
	if points := len(a.Down.Series.Now); points > 240 || a.Game.Players != 3 || a.Game.StepSeconds*float64(points) < a.Game.Seconds {
		t.Errorf("%d points, and %+v", points, a.Game)
	}
}

// BenchmarkRun shows that time grows in step with the capture.
func BenchmarkRun(b *testing.B) {
	for _, ticks := range []int{1200, 12000} {
		b.Run(fmt.Sprint("ticks=", ticks), func(b *testing.B) {
			lines := match(ticks)
			file := form{}.Save(merged(overENet(player(1), lines, false), overENet(player(2), lines, false)))
			b.SetBytes(int64(len(file)))
			for b.Loop() {
				testkit.Must(analyze.Run(b.Context(), section(file), analyze.Options{RTT: usualRTT}))
			}
		})
	}
}
