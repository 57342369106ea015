// Package report words an analysis for an operator, as text and as a web page.
package report

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/tickdelta/tickdelta/cmd/internal/analyze"
	"github.com/tickdelta/tickdelta/cmd/internal/units"
	"github.com/tickdelta/tickdelta/internal/printable"
)

// worthwhile is the least saving that repays running two more programs.
const worthwhile = 0.1

// report is what both forms say.
type report struct {
	Name    string
	Subject string
	Facts   []fact
	Verdict string
	Notes   []string
	// The rest is empty without a game.
	Sections  []section
	Modes     []mode
	Columns   []string
	Legend    []string
	Offers    []offer
	Checklist []string
	Commands  []command
}

type fact struct{ Name, Value string }

// section is one direction.
type section struct {
	Title, Unit           string
	Now, With, Change     string
	PlayerNow, PlayerWith string
	Rows                  []row
	Total                 row
	Saves                 bool
	Chart                 chart
}

// row has a cell for each of Columns.
type row struct {
	Kind, Name string
	Cells      []string
}

// mode is a line of the comparison with direct play.
type mode struct{ Name, Down, Up, Both, Mark string }

type offer struct{ Flag, Text string }

type command struct{ Where, Line string }

func build(name string, r *analyze.Result) report {
	out := report{Name: printable.Text(name), Subject: analyze.Count(r.Packets, "UDP or TCP packet")}
	for _, n := range r.Notes {
		out.Notes = append(out.Notes, printable.Text(n.Text))
	}
	if r.Game != nil {
		out.describeGame(r)
	}
	for i, other := range r.Others {
		f := fact{Value: fmt.Sprintf("%s on port %d, %s", other.Protocol, other.Port, units.Bytes(float64(other.Bytes)))}
		if other.Cipher != "" {
			f.Value += ", encrypted with " + other.Cipher
		}
		if i == 0 {
			f.Name, f.Value = "left out", f.Value+fmt.Sprintf(" (--port %d takes it)", other.Port)
		}
		out.Facts = append(out.Facts, f)
	}
	return out
}

func (out *report) describeGame(r *analyze.Result) {
	g := r.Game
	if r.Trace {
		out.Subject = fmt.Sprintf("a trace of %s over %s, taken as a %s game", analyze.Count(r.Packets, "frame"), clock(g.Seconds), g.Protocol)
	} else {
		out.Subject = fmt.Sprintf("%s game at %s, %s, %s", g.Protocol, g.Server, analyze.Count(g.Players, "player"), clock(g.Seconds))
		out.Facts = append(out.Facts, fact{"packets", fmt.Sprintf("%d of the capture's %d", g.Packets, r.Packets)})
		clients := strings.Join(g.Clients, ", ")
		if g.Players > len(g.Clients) {
			out.Facts = append(out.Facts, fact{"players", clients + " and more"})
		} else if clients != "" {
			out.Facts = append(out.Facts, fact{"players", clients})
		}
	}
	out.Verdict = verdict(r)
	out.Columns = []string{"messages", "avg size", "now"}
	for _, plan := range r.Plans {
		out.Columns = append(out.Columns, strings.Replace(plan, analyze.PlanSnapshots, "+ rule", 1))
	}
	out.Columns = append(out.Columns, "change")
	out.Sections = []section{newSection("Server to players", r, r.Down), newSection("Players to server", r, r.Up)}
	out.Legend = []string{
		fmt.Sprintf("Rates include IP headers and acks, on a kcp2k link with a %g ms round trip (--rtt) and no loss.", r.RTTMS),
		fmt.Sprintf("The change is for %s, the bridge's codec. zstd and raw, which is no compression, are there to compare.", r.Plans[0]),
	}
	out.describeOffers(r)
	out.describeModes(r)
	if r.ServerCommand == "" {
		return
	}
	where := "Beside the game's server"
	if server, _ := netip.ParseAddrPort(g.Server); !server.Addr().IsLoopback() {
		where += " (if the game listens on 127.0.0.1 too, put that in --game, and it can tell its players apart)"
	}
	out.Commands = []command{
		{where, r.ServerCommand},
		{fmt.Sprintf("Beside each player, whose game then connects to %s (SERVER is the server's host)", g.Local), r.ClientCommand},
	}
}

func (out *report) describeModes(r *analyze.Result) {
	down, up := r.Down.Total.Now.Bytes, r.Up.Total.Now.Bytes
	for _, m := range r.Modes {
		line := mode{Name: m.Name, Down: change(down, m.Down.Bytes), Up: change(up, m.Up.Bytes), Both: change(down+up, m.Down.Bytes+m.Up.Bytes)}
		if m.Chosen {
			line.Mark = "use this"
		}
		out.Modes = append(out.Modes, line)
	}
}

func verdict(r *analyze.Result) string {
	plan := r.Plans[0]
	now, with := r.Down.Total.Now.Bytes, r.Down.Total.With[plan].Bytes
	bothNow, bothWith := now+r.Up.Total.Now.Bytes, with+r.Up.Total.With[plan].Bytes
	saved := saving(now, with)
	bothSaved := saving(bothNow, bothWith)
	switch {
	case r.Game.UnreadShare > analyze.MostUnread && bothSaved >= worthwhile:
		return fmt.Sprintf("tickdelta would save %s of the traffic on the part that can be read alone.", percent(bothSaved))
	case r.Game.UnreadShare > analyze.MostUnread:
		return "Too little of this capture can be read to tell what tickdelta would save."
	case r.Down.Total.Messages+r.Up.Total.Messages == 0:
		return "The game sends no messages in this capture, so there is nothing to predict from."
	case r.Has(analyze.CauseEncrypted) && bothSaved < worthwhile:
		return "The bridge cannot help here: this traffic does not compress."
	case saved >= worthwhile && bothSaved >= 0:
		return fmt.Sprintf("tickdelta would save %s of what the server sends, and %s of both directions together.", percent(saved), percent(bothSaved))
	case saved >= worthwhile:
		return fmt.Sprintf("tickdelta would save %s of what the server sends, but add %s to both directions together.", percent(saved), percent(-bothSaved))
	case bothSaved >= worthwhile:
		return fmt.Sprintf("tickdelta would save %s of both directions together, mostly in what the players send.", percent(bothSaved))
	case bothSaved > 0:
		return fmt.Sprintf("The bridge is hardly worth running here: it would save %s of the traffic.", percent(bothSaved))
	}
	return fmt.Sprintf("The bridge is not worth running here: its headers and acks outweigh its savings, and the traffic would grow by %s.", percent(-bothSaved))
}

func newSection(title string, r *analyze.Result, d *analyze.Direction) section {
	now, with := d.Total.Now.Bytes, d.Total.With[r.Plans[0]].Bytes
	seconds := lasting(r.Game.Seconds)
	u := unitFor(float64(max(now, with)) / seconds)
	line := func(from analyze.Row) row {
		out := row{Name: from.Name, Cells: []string{"", ""}}
		if from.Kind > 0 {
			out.Kind = strconv.Itoa(from.Kind)
		}
		if from.Messages > 0 {
			out.Cells = []string{strconv.FormatInt(from.Messages, 10), units.Bytes(float64(from.MessageBytes) / float64(from.Messages))}
		}
		out.Cells = append(out.Cells, u.cell(float64(from.Now.Bytes)/seconds))
		for _, plan := range r.Plans {
			out.Cells = append(out.Cells, u.cell(float64(from.With[plan].Bytes)/seconds))
		}
		out.Cells = append(out.Cells, change(from.Now.Bytes, from.With[r.Plans[0]].Bytes))
		return out
	}
	s := section{
		Title: title, Unit: u.name, Total: line(d.Total), Chart: newChart(r.Game, d.Series),
		Now: u.rate(float64(now) / seconds), With: u.rate(float64(with) / seconds), Change: change(now, with), Saves: with < now,
	}
	if r.Game.Players > 1 {
		played := lasting(r.Game.PlayerSeconds)
		s.PlayerNow = rate(float64(now) / played)
		s.PlayerWith = rate(float64(with) / played)
	}
	for _, each := range d.Rows {
		s.Rows = append(s.Rows, line(each))
	}
	return s
}

func (out *report) describeOffers(r *analyze.Result) {
	for _, o := range r.Offers {
		text := fmt.Sprintf("Kind %d looks like complete state: about %s, %.0f times a second to a player.", o.Kind, units.Bytes(float64(o.MeanBytes)), o.PerSecond)
		if o.Given {
			text = fmt.Sprintf("Your rule matches %s from the server.", analyze.Count(o.Messages, "message"))
		}
		out.Offers = append(out.Offers, offer{Flag: "--snapshots " + o.Rule, Text: text})
	}
	if len(r.Offers) == 0 {
		return
	}
	out.Legend = append(out.Legend, fmt.Sprintf(`"+ rule" is %s with --snapshots as below.`, r.Plans[0]))
	out.Checklist = []string{
		"Each matching message holds the whole state. A list of what changed, or one part of several, can look just the same.",
		"Nothing rides in them that must arrive, such as a hit, a spawn or a line of chat.",
		"No other message of the game matches, not even a rare one that this capture lacks.",
	}
}

// The words around the offers.
const (
	offerLead = "With a rule on the server bridge, newer state replaces older, so a lost packet or a slow link holds up nothing. " +
		"The verdict does not count on one."
	offerWarning = "A rule lets the bridge skip messages, and a capture cannot prove that safe. Before you use one, be sure of all three:"
	offerRisk    = "If one is false, the game goes wrong and no error shows it."
)
