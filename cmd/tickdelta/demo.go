package main

import (
	"context"
	"fmt"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/replay"
	"github.com/tickdelta/tickdelta/cmd/internal/units"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
	"github.com/tickdelta/tickdelta/internal/demoworld"
)

const (
	demoPlayers = 32
	demoSeed    = 1
)

var demoNetwork = replay.Network{Transport: replay.DefaultTransport(), Loss: 0.05, RTT: 100 * time.Millisecond, Jitter: 10 * time.Millisecond, Seed: demoSeed}

type demoCommand struct {
	Seconds int `default:"6" help:"Length of the match."`
}

func (d *demoCommand) Validate() error {
	if d.Seconds < 1 || d.Seconds > 600 {
		return fmt.Errorf("--seconds is %d, want 1 to 600", d.Seconds)
	}
	return nil
}

func (d *demoCommand) Run(ctx context.Context, con console) error {
	steps := demoSteps(d.Seconds * demoworld.TickRate)
	fmt.Fprintf(con.log, "A made-up match of %d players at %d Hz, over KCP on loopback with %.0f%% loss and a %v round trip.\n",
		demoPlayers, demoworld.TickRate, 100*demoNetwork.Loss, demoNetwork.RTT)

	bar := con.progress(len(steps))
	live := isTerminal(con.log)
	result, err := replay.Run(ctx, replay.Options{
		Network: demoNetwork, Codec: learned.New(), Steps: steps,
		Progress: func(now replay.Result) {
			bar.Describe(progressLine(now))
			_ = bar.Set(now.Published)
			if !live && now.Published%demoworld.TickRate == 0 {
				fmt.Fprintf(con.log, "%d s: %s\n", now.Published/demoworld.TickRate, progressLine(now))
			}
		},
	})
	_ = bar.Clear()
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(con.out, `Published  %s in %d states
Sent       %s, with every header down to IP
Saved      %.1f%%
Verified   %d states byte for byte, the last one included; newer states replaced the other %d
`, units.Bytes(result.RawBytes), result.Published, units.Bytes(result.WireBytes),
		100*(1-float64(result.WireBytes)/float64(result.RawBytes)), result.Installed, result.Published-result.Installed)
	return err
}

func demoSteps(ticks int) []replay.Step {
	world := demoworld.New(demoSeed, demoPlayers)
	steps := make([]replay.Step, ticks)
	for i := range steps {
		world.Step()
		state := world.AppendBytes(nil)
		steps[i] = replay.Step{At: time.Duration(i) * time.Second / demoworld.TickRate, State: state, RawBytes: len(state)}
	}
	return steps
}
