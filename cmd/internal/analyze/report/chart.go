package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tickdelta/tickdelta/cmd/internal/analyze"
)

// A chart is drawn in a square of this size, which the page stretches. Its labels are the page's text, and keep their shape.
const chartSize = 100.0

type chart struct {
	Unit string
	// Now and With are the points of a line.
	Now, With string
	// Rates and Times are the labels of the axes, at a percentage from the top and the left.
	Rates, Times []mark
	Steps        []step
}

type mark struct{ At, Label string }

// step is a strip of the chart that tells its figures to a pointer.
type step struct{ X, Width, Title string }

func coordinate(share float64) string { return strconv.FormatFloat(chartSize*share, 'f', 2, 64) }

func newChart(g *analyze.Game, series analyze.Series) chart {
	span := lasting(g.Seconds)
	edges := stepEdges(span, g.StepSeconds)
	now := rates(series.Now, edges)
	with := rates(series.With, edges)
	peak := max(slices.Max(now), slices.Max(with), 1)
	u := unitFor(peak)
	gap := roundGap(peak / u.bytes)
	lines := math.Ceil(peak / u.bytes / gap)
	top := lines * gap * u.bytes

	c := chart{Unit: u.name, Now: staircase(now, edges, top), With: staircase(with, edges, top)}
	for i := range int(lines) + 1 {
		c.Rates = append(c.Rates, mark{coordinate(1 - float64(i)/lines), strconv.FormatFloat(float64(i)*gap, 'g', 6, 64)})
	}
	c.Times = timeMarks(span)
	for i := range now {
		c.Steps = append(c.Steps, step{
			X: coordinate(edges[i] / span), Width: coordinate((edges[i+1] - edges[i]) / span),
			Title: fmt.Sprintf("At %s: now %s, with tickdelta %s", clock(edges[i]), rate(now[i]), rate(with[i])),
		})
	}
	return c
}

// stepEdges returns where the steps begin, and where the last one ends. A short
// remainder would show a wild rate, so it joins the step before.
func stepEdges(span, step float64) (edges []float64) {
	for i := range max(int(math.Round(span/step)), 1) {
		edges = append(edges, float64(i)*step)
	}
	return append(edges, span)
}

func rates(bytes []int64, edges []float64) []float64 {
	out := make([]float64, len(edges)-1)
	for i, n := range bytes {
		i = min(i, len(out)-1)
		out[i] += float64(n) / (edges[i+1] - edges[i])
	}
	return out
}

func staircase(rates, edges []float64, top float64) string {
	var points []string
	for i, r := range rates {
		for _, edge := range edges[i : i+2] {
			points = append(points, coordinate(edge/edges[len(edges)-1])+","+coordinate(1-r/top))
		}
	}
	return strings.Join(points, " ")
}

// roundGap returns 1, 2 or 5 times a power of ten, such that two to five gaps cover a range.
func roundGap(extent float64) float64 {
	const mostGaps = 5
	power := math.Pow(10, math.Floor(math.Log10(extent/mostGaps)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power*mostGaps >= extent {
			return factor * power
		}
	}
	return 10 * power
}

func timeMarks(span float64) (marks []mark) {
	seconds, name := 1.0, "s"
	if span >= 2*3600 {
		seconds = 3600
		name = "h"
	} else if span >= 120 {
		seconds = 60
		name = "min"
	}
	gap := roundGap(span / seconds)
	for i := 0.0; i*gap*seconds <= span; i++ {
		marks = append(marks, mark{coordinate(i * gap * seconds / span), strconv.FormatFloat(i*gap, 'g', 6, 64) + " " + name})
	}
	return marks
}
