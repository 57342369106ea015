package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/tickdelta/tickdelta/cmd/internal/compare"
	"github.com/tickdelta/tickdelta/cmd/internal/units"
)

//go:embed page.html
var pageSource string

// section is one trace on the page. Places in its charts are percentages.
type section struct {
	*compare.Result
	Subject      string
	Notes        []string
	WayRows      []row
	TypeRows     []row
	Lines        []line
	Rates, Times []mark
}

// row is a row of a table, with a bar and a shorter one upon it.
type row struct {
	Cells      []string
	Ink        string
	Bar, Upper float64
}

type line struct{ Name, Ink, Points string }

type mark struct {
	At    float64
	Label string
}

// WriteHTML writes the results as one page, which has no script and loads nothing.
func WriteHTML(w io.Writer, results []*compare.Result) error {
	page, err := template.New("page").Parse(pageSource)
	if err != nil {
		return err
	}
	var sections []section
	for _, r := range results {
		s := section{Result: r, Subject: subject(r), Notes: notes(r)}
		s.drawWays()
		s.drawTypes()
		s.drawTimeline()
		sections = append(sections, s)
	}
	return page.Execute(w, map[string]any{"Sections": sections, "WayColumns": wayColumns, "TypeColumns": typeColumns, "Legend": legend})
}

// ink returns the colour of a way that is in the chart, and else nothing.
func (s *section) ink(name string) string {
	switch name {
	case s.Ways[0].Name:
		return "none"
	case s.Advice.Rival:
		return "rival"
	case s.Advice.Way:
		return "best"
	}
	return ""
}

func (s *section) drawWays() {
	var longest float64
	for _, o := range s.Ways {
		longest = max(longest, o.Ratio)
	}
	for i, cells := range wayRows(s.Result) {
		s.WayRows = append(s.WayRows, row{Cells: cells, Ink: s.ink(s.Ways[i].Name), Upper: percent(s.Ways[i].Ratio, longest)})
	}
}

func (s *section) drawTypes() {
	var longest float64
	for _, t := range s.Types {
		longest = max(longest, float64(t.Bytes), float64(t.CodedBytes))
	}
	for i, cells := range typeRows(s.Result) {
		t := s.Types[i]
		s.TypeRows = append(s.TypeRows, row{Cells: cells, Ink: "best", Bar: percent(float64(t.Bytes), longest), Upper: percent(float64(t.CodedBytes), longest)})
	}
}

func (s *section) drawTimeline() {
	const gaps = 4
	drawn := slices.DeleteFunc(slices.Clone(s.Ways), func(o compare.Outcome) bool { return s.ink(o.Name) == "" })
	seconds := max(s.Seconds, 1)
	steps := float64(len(s.Ways[0].Timeline))
	rate := func(bytes uint64) float64 { return float64(bytes) * steps / seconds }
	peak := 1.0
	for _, o := range drawn {
		peak = max(peak, rate(slices.Max(o.Timeline)))
	}
	power := math.Pow(10, math.Floor(math.Log10(peak/gaps)))
	top := gaps * power * math.Ceil(peak/gaps/power)

	for _, o := range drawn {
		var points strings.Builder
		for i, bytes := range o.Timeline {
			y := percent(top-rate(bytes), top)
			fmt.Fprintf(&points, "%g,%g %g,%g ", percent(float64(i), steps), y, percent(float64(i+1), steps), y)
		}
		s.Lines = append(s.Lines, line{Name: o.Name, Ink: s.ink(o.Name), Points: points.String()})
	}
	for i := range gaps + 1 {
		share := float64(i) / gaps
		s.Rates = append(s.Rates, mark{At: 100 - 100*share, Label: units.Bytes(share*top) + "/s"})
		s.Times = append(s.Times, mark{At: 100 * share, Label: fmt.Sprintf("%g s", math.Round(10*share*seconds)/10)})
	}
}

func percent(part, whole float64) float64 { return math.Round(1e4*part/whole) / 100 }
