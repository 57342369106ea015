package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tickdelta/tickdelta/cmd/internal/analyze"
	"github.com/tickdelta/tickdelta/internal/columns"
)

const textWidth = 100

// WriteText writes the report on the capture of the given name for a terminal.
func WriteText(w io.Writer, name string, result *analyze.Result) error {
	r := build(name, result)
	var p page
	p.line("%s: %s", r.Name, r.Subject)
	for _, f := range r.Facts {
		p.wrap(fmt.Sprintf("  %-10s", f.Name), f.Value)
	}
	if r.Verdict != "" {
		p.line("")
		p.wrap("", r.Verdict)
		p.line("")
		p.summary(r.Sections)
		p.line("")
		p.modes(r.Modes)
	}
	for _, note := range r.Notes {
		p.line("")
		p.wrap("Note: ", note)
	}
	if r.Verdict != "" {
		p.tables(r)
		p.offers(r)
	}
	for _, c := range r.Commands {
		p.line("")
		p.wrap("", c.Where+":")
		p.line("  %s", c.Line)
	}
	_, err := io.WriteString(w, p.String())
	return err
}

type page struct{ strings.Builder }

func (p *page) line(format string, args ...any) {
	p.WriteString(strings.TrimRight(fmt.Sprintf(format, args...), " ") + "\n")
}

// wrap writes a paragraph that hangs from its lead.
func (p *page) wrap(lead, text string) {
	line := lead
	for word := range strings.FieldsSeq(text) {
		if len(line) > len(lead) && len(line)+len(word) > textWidth {
			p.line("%s", line)
			line = strings.Repeat(" ", len(lead))
		}
		line += word + " "
	}
	p.line("%s", line)
}

func (p *page) grid(rows [][]string) { p.WriteString(columns.Align(rows, 1)) }

func (p *page) summary(sections []section) {
	rows := [][]string{{"", "now", "with tickdelta"}}
	for _, s := range sections {
		rows = append(rows, []string{"  " + s.Title + "  ", s.Now, s.With, s.Change})
		if s.PlayerNow != "" {
			rows = append(rows, []string{"    per player", s.PlayerNow, s.PlayerWith})
		}
	}
	p.grid(rows)
}

func (p *page) modes(modes []mode) {
	rows := [][]string{{"", "to players", "to server", "both"}}
	for _, m := range modes {
		rows = append(rows, []string{"  " + m.Name + "  ", m.Down, m.Up, m.Both, m.Mark})
	}
	p.grid(rows)
}

func (p *page) tables(r report) {
	var rows [][]string
	for _, s := range r.Sections {
		rows = append(rows, nil, append([]string{s.Title + ", " + s.Unit}, r.Columns...))
		for _, each := range append(slices.Clone(s.Rows), s.Total) {
			rows = append(rows, append([]string{fmt.Sprintf("%3s %s", each.Kind, each.Name)}, each.Cells...))
		}
	}
	p.grid(rows)
	p.line("")
	p.wrap("", strings.Join(r.Legend, " "))
}

func (p *page) offers(r report) {
	if len(r.Offers) == 0 {
		return
	}
	for _, o := range r.Offers {
		p.line("")
		p.wrap("", o.Text)
		p.line("  %s", o.Flag)
	}
	p.line("")
	p.wrap("", offerLead+" "+offerWarning)
	for _, item := range r.Checklist {
		p.wrap("  - ", item)
	}
	p.wrap("", offerRisk)
}
