package analyze

import (
	"bytes"
	"context"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/analyze/dissect"
	"github.com/tickdelta/tickdelta/cmd/internal/analyze/model"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
)

// findFraming guesses a length prefix from the start of the capture, and keeps it if all the rest bears that out.
func (a *Analysis) findFraming(ctx context.Context) error {
	if game := a.game.protocol.Game; game != tunnel.TCP && game != tunnel.KCP || a.game.protocol.Cipher != "" {
		return nil
	}
	guessed, err := a.guessFraming(ctx)
	if err != nil || guessed.Framing.Width == 0 {
		return err
	}
	misfit := false
	err = a.follow(ctx, pass{
		step: "checking the messages", protocol: guessed, enough: func() bool { return misfit },
		join: func(*player) follower { return onMessage(func(time.Duration, model.Direction, tunnel.Message) {}) },
		left: func(p *player) {
			if stream, ok := p.dissectors[model.Down].(dissect.ByteStream); ok {
				misfit = misfit || stream.Misfit()
				a.game.opened = a.game.opened || stream.FromStart()
			}
		},
	})
	if !misfit {
		a.game.protocol = guessed
	}
	return err
}

func (a *Analysis) guessFraming(ctx context.Context) (dissect.Protocol, error) {
	var guess dissect.FramingGuess
	wanted := true
	// opening has the first writes to one player whose connection begins within the capture.
	var opening [][]byte
	var opener *player
	join := func(p *player) follower {
		return onMessage(func(_ time.Duration, direction model.Direction, m tunnel.Message) {
			if direction != model.Down {
				return
			}
			wanted = wanted && guess.Add(m.Data)
			if opener == nil && p.dissectors[model.Down].(dissect.ByteStream).FromStart() {
				opener = p
			}
			if p == opener && len(opening) < dissect.OpeningWrites {
				opening = append(opening, bytes.Clone(m.Data))
			}
		})
	}
	err := a.follow(ctx, pass{
		step: "finding the messages", protocol: a.game.protocol.Writes(), join: join,
		enough: func() bool { return !wanted && len(opening) == dissect.OpeningWrites },
	})
	guessed := a.game.protocol
	guessed.Framing = guess.Best()
	guessed.Greeting = dissect.Greeting(guessed.Framing, opening)
	return guessed, err
}
