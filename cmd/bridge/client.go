package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/settings"
	"github.com/tickdelta/tickdelta/cmd/internal/cli"
	"github.com/tickdelta/tickdelta/internal/printable"
)

type clientCommand struct {
	Settings settings.Client `embed:""`
}

func (c *clientCommand) Run(flags *kong.Context, p process) error {
	if err := c.Settings.Load(given(flags)...); err != nil {
		return cli.Usage(err)
	}
	cfg, err := c.Settings.Resolve()
	if err != nil {
		return cli.Usage(err)
	}
	log := c.Settings.Logger(p.log, c.Settings.Level())
	warn(log, flags, &c.Settings.Common)
	// A closed terminal stops a client in good order, unless nohup has started it.
	hangups := make(chan os.Signal, 1)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(hangups, syscall.SIGHUP)
		defer signal.Stop(hangups)
	}
	client, err := bridge.NewClient(cfg, log)
	if err != nil {
		return err
	}
	c.tell(p, "%s", directions(cfg, client))

	ctx, cancel := context.WithCancel(context.Background())
	var prober sync.WaitGroup
	prober.Go(func() { c.probe(ctx, client, p, log) })
	var first os.Signal
	select {
	case first = <-p.signals:
	case first = <-hangups:
	}
	cancel()
	prober.Wait()
	stop(client, log, first, p.signals)
	return nil
}

// probe only reports, since a client may start before its server.
func (c *clientCommand) probe(ctx context.Context, client *bridge.Client, p process, log *slog.Logger) {
	err := client.Probe(ctx)
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
	case err != nil:
		log.Error("the server cannot be used at present; each player will try it again", "reason", err.Error())
		c.tell(p, "You cannot play yet: %s.\n", printable.Text(err.Error()))
	default:
		log.Info("the server answers")
		c.tell(p, "The server answers.\n")
	}
}

// tell speaks to a player who has come with an invite, and who reads no log.
func (c *clientCommand) tell(p process, format string, args ...any) {
	if c.Settings.Invite != "" {
		fmt.Fprintf(p.out, format, args...)
	}
}

func directions(cfg bridge.ClientConfig, client *bridge.Client) string {
	addrs := client.Addrs()
	text := fmt.Sprintf("In your game, connect to %v. Leave this window open while you play.\n", addrs[0])
	for i, addr := range addrs {
		if addr.String() != addrs[0].String() {
			text += fmt.Sprintf("The game's %s port is also here, at %v.\n", cfg.Games[i].Game, addr)
		}
	}
	return text
}
