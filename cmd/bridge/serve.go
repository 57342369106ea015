package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/settings"
)

type serverCommand struct {
	Settings settings.Server `embed:""`
}

func (c *serverCommand) Run(flags *kong.Context, p process) error {
	read, cfg, err := c.load(flags)
	if err != nil {
		return usageError{err}
	}
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	log := read.Logger(p.log)
	server, err := bridge.NewServer(cfg, log)
	if err != nil {
		return err
	}
	for {
		select {
		case first := <-p.signals:
			stop(server, log, first, p.signals)
			return nil
		case <-hangups:
		}
		_, cfg, err = c.load(flags)
		if err == nil {
			err = server.Reload(cfg)
		}
		if err != nil {
			log.Error("cannot reload; the settings stay as they were", "reason", err.Error())
		}
	}
}

// load starts from the flags each time, so that a key which has left the file returns to its default.
func (c *serverCommand) load(flags *kong.Context) (read settings.Server, cfg bridge.ServerConfig, err error) {
	read = c.Settings
	err = applyFile(read.Config, &read, flags)
	if err == nil {
		cfg, err = read.Resolve()
	}
	return read, cfg, err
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
	var first os.Signal
	select {
	case first = <-p.signals:
	case first = <-hangups:
	}
	stop(client, log, first, p.signals)
	return nil
}

// applyFile fills in, from a file if one is named, the settings that no flag gave.
func applyFile(path settings.Path, target any, flags *kong.Context) error {
	if path == "" {
		return nil
	}
	file, err := settings.Open(string(path))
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

// stop acts on the first signal. SIGTERM lets the players finish first; an interrupt or a second signal does not.
func stop(e end, log *slog.Logger, first os.Signal, signals <-chan os.Signal) {
	if first == syscall.SIGTERM {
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
