package analyze

import (
	"context"
	"slices"

	"github.com/tickdelta/tickdelta/cmd/internal/analyze/dissect"
)

const (
	// LeastSaving is the share of both directions together that a mode must save to get commands. Less is within the model's error.
	LeastSaving = 0.03
	// plainLead is the share of the game's bytes by which a plainer mode must win, since it has fewer rules to offer and leaves repairs to the game.
	plainLead = 0.15
)

type step func(context.Context) error

// study prepares and predicts one transport of the game, in the better of the modes that fit it.
func (a *Analysis) study(ctx context.Context, preparations ...step) error {
	before := a.Result
	if err := runSteps(ctx, append(preparations, a.predict)...); err != nil {
		return err
	}
	a.Modes = []Mode{a.mode()}
	plain, ok := a.game.protocol.Plain()
	if !ok || len(a.options.Rules) > 0 {
		return nil
	}
	trial := &Analysis{file: a.file, options: a.options, game: a.game, brief: true}
	trial.game.protocol = plain
	if err := trial.predict(ctx); err != nil {
		return err
	}
	deep, shallow := a.mode(), trial.mode()
	if !prefersPlain(a.direct(), deep, shallow) || a.Game.UnreadShare > MostUnread {
		a.Modes = []Mode{deep, shallow}
		return nil
	}
	a.Result = before
	a.catalog = catalog{}
	a.game.protocol = plain
	err := runSteps(ctx, a.findKinds, a.predict)
	a.Modes = []Mode{shallow, deep}
	return err
}

func prefersPlain(direct, deep, plain Mode) bool {
	return plain.beats(direct) && (!deep.beats(direct) || float64(deep.bytes()-plain.bytes()) >= plainLead*float64(direct.bytes()))
}

func (m Mode) beats(direct Mode) bool {
	return float64(m.bytes()) <= (1-LeastSaving)*float64(direct.bytes())
}

func runSteps(ctx context.Context, steps ...step) error {
	for _, each := range steps {
		if err := each(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (m Mode) bytes() int64 { return m.Down.Bytes + m.Up.Bytes }

func (r *Result) direct() Mode {
	return Mode{Name: ModeDirect, Down: r.Down.Total.Now, Up: r.Up.Total.Now}
}

// mode sums up the plan that the commands would run.
func (a *Analysis) mode() Mode {
	plan := a.Plans[0]
	if len(a.options.Rules) > 0 {
		plan = PlanSnapshots
	}
	return Mode{Name: modeName(a.game.protocol), Down: a.Down.Total.With[plan], Up: a.Up.Total.With[plan]}
}

func modeName(p dissect.Protocol) string {
	if p.Framing.Width > 0 {
		return string(p.Game) + ":// with --length flags"
	}
	return string(p.Game) + "://"
}

// choose adds direct play to the modes, and writes the commands if the bridge beats that.
func (a *Analysis) choose() {
	direct := a.direct()
	a.Modes[0].Chosen = a.Modes[0].beats(direct)
	direct.Chosen = !a.Modes[0].Chosen
	a.Modes = slices.Insert(a.Modes, 0, direct)
	a.writeCommands()
	if direct.Chosen {
		a.ServerCommand = ""
		a.ClientCommand = ""
	}
}
