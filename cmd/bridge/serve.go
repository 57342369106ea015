package main

import (
	"context"
	"log/slog"
	"os"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/tickdelta/tickdelta/internal/bridge"
	"github.com/tickdelta/tickdelta/internal/bridge/settings"
)

type serverCommand struct {
	Settings settings.Server `embed:""`
}

func (c *serverCommand) Run(flags *kong.Context, p process) error {
	if err := applyFile(c.Settings.Config, &c.Settings, flags); err != nil {
		return usageError{err}
	}
	cfg, err := c.Settings.Resolve()
	if err != nil {
		return usageError{err}
	}
	log := c.Settings.Logger(p.log)
	server, err := bridge.NewServer(cfg, log)
	if err == nil {
		serve(server, log, p.signals)
	}
	return err
}

type clientCommand struct {
	Settings settings.Client `embed:""`
}

func (c *clientCommand) Run(flags *kong.Context, p process) error {
	if err := applyFile(c.Settings.Config, &c.Settings, flags); err != nil {
		return usageError{err}
	}
	cfg, err := c.Settings.Resolve()
	if err != nil {
		return usageError{err}
	}
	log := c.Settings.Logger(p.log)
	client, err := bridge.NewClient(cfg, log)
	if err == nil {
		serve(client, log, p.signals)
	}
	return err
}

// applyFile fills in, from a file if one is named, the settings that no flag gave.
func applyFile(path string, target any, flags *kong.Context) error {
	if path == "" {
		return nil
	}
	file, err := settings.Open(path)
	if err != nil {
		return err
	}
	var given []string
	for _, step := range flags.Path {
		if step.Flag != nil {
			given = append(given, step.Flag.Name)
		}
	}
	return file.Apply(target, given...)
}

type end interface {
	Drain(ctx context.Context)
	Close()
}

// serve runs until a signal. SIGTERM lets the players finish first; an interrupt or a second signal does not.
func serve(e end, log *slog.Logger, signals <-chan os.Signal) {
	if <-signals == syscall.SIGTERM {
		ctx, cancel := context.WithCancel(context.Background())
		go func() {
			select {
			case <-signals:
				cancel()
			case <-ctx.Done():
			}
		}()
		e.Drain(ctx)
		cancel()
	}
	e.Close()
	log.Info("stopped")
}
