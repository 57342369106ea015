package analyze

import (
	"slices"
	"strings"
)

// absorbTwin makes the result cover both transports of the port, as one bridge pair would carry them.
func (a *Analysis) absorbTwin() {
	if a.twin == nil {
		return
	}
	twin := &a.twin.Result
	own, other := a.game.transport.String(), a.twin.game.transport.String()
	a.note(CauseTwoTransports, "Port %d also has %s traffic, %s of its bytes. The figures and the commands cover both; --transport takes one alone.",
		a.game.port, other, percent(twin.direct().bytes(), twin.direct().bytes()+a.direct().bytes()))
	for _, n := range twin.Notes {
		if !a.Has(n.Cause) && n.Cause != CauseFraming {
			a.note(n.Cause, "%s: %s", other, n.Text)
		}
	}
	// The twin's other modes are left out, or each of them would pair with each of these.
	for i := range a.Modes {
		mode := &a.Modes[i]
		mode.Name += " and " + twin.Modes[0].Name
		mode.Down = mode.Down.plus(twin.Modes[0].Down)
		mode.Up = mode.Up.plus(twin.Modes[0].Up)
	}
	a.Game.absorb(twin.Game, a.direct().bytes(), twin.direct().bytes())
	kinds := len(a.kinds())
	a.Down.absorb(twin.Down, a.Plans, kinds, own, other)
	a.Up.absorb(twin.Up, a.Plans, kinds, own, other)
}

// absorb counts a player once who has a connection on each transport.
func (g *Game) absorb(twin *Game, ownBytes, twinBytes int64) {
	g.Protocol += " and " + twin.Protocol
	g.Packets += twin.Packets
	g.Players = max(g.Players, twin.Players)
	g.PlayerSeconds = max(g.PlayerSeconds, twin.PlayerSeconds)
	g.UnreadShare = (g.UnreadShare*float64(ownBytes) + twin.UnreadShare*float64(twinBytes)) / float64(max(ownBytes+twinBytes, 1))
}

// absorb numbers the twin's kinds behind so many of its own.
func (d *Direction) absorb(twin *Direction, plans []string, kinds int, own, other string) {
	for i := range d.Rows {
		d.Rows[i].Name = label(own, d.Rows[i].Name)
	}
	for _, row := range slices.Clone(twin.Rows) {
		row.Name = label(other, row.Name)
		if row.Kind > 0 {
			row.Kind += kinds
		}
		if slices.Contains(plans, PlanSnapshots) {
			row.With[PlanSnapshots] = row.With[plans[0]]
		}
		d.Rows = append(d.Rows, row)
		d.Total.Messages += row.Messages
		d.Total.MessageBytes += row.MessageBytes
		for _, plan := range plans {
			d.Total.With[plan] = d.Total.With[plan].plus(row.With[plan])
		}
	}
	d.Total.Now = d.Total.Now.plus(twin.Total.Now)
	for i := range d.Series.Now {
		d.Series.Now[i] += twin.Series.Now[i]
		d.Series.With[i] += twin.Series.With[i]
	}
}

func label(transport, name string) string { return strings.ToLower(transport) + " " + name }
