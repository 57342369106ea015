package main

import (
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/settings"
	"github.com/tickdelta/tickdelta/cmd/internal/cli"
	"github.com/tickdelta/tickdelta/cmd/internal/wholefile"
)

type serverCommand struct {
	Settings settings.Server `embed:""`
	level    slog.LevelVar
}

func (c *serverCommand) Run(flags *kong.Context, p process) error {
	read, cfg, err := c.load(flags)
	if err != nil {
		return cli.Usage(err)
	}
	if read.InviteFile != "" {
		// A wrong path must show before this server has taken over from another.
		if err := wholefile.CheckWritable(string(read.InviteFile)); err != nil {
			return fmt.Errorf("invite-file: %w", err)
		}
	}
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	c.level.Set(read.Level())
	log := read.Logger(p.log, &c.level)
	warn(log, flags, &read.Common)
	server, err := bridge.NewServer(cfg, log)
	if err != nil {
		return err
	}
	publishInvite(read, server, log)
	for {
		select {
		case first := <-p.signals:
			stop(server, log, first, p.signals)
			return nil
		case <-server.Retired():
			stop(server, log, os.Interrupt, p.signals)
			return nil
		case <-hangups:
			if err := c.reload(flags, server, log); err != nil {
				log.Error("cannot reload; the settings stay as they were", "reason", err.Error())
			}
		}
	}
}

// load starts from the flags each time, so that a key which has left the file returns to its default.
func (c *serverCommand) load(flags *kong.Context) (read *settings.Server, cfg bridge.ServerConfig, err error) {
	read = new(c.Settings)
	err = read.Load(given(flags)...)
	if err == nil {
		cfg, err = read.Resolve()
	}
	return read, cfg, err
}

func (c *serverCommand) reload(flags *kong.Context, server *bridge.Server, log *slog.Logger) error {
	read, cfg, err := c.load(flags)
	if err != nil {
		return err
	}
	if err := server.Reload(cfg); err != nil {
		return err
	}
	c.level.Set(read.Level())
	warn(log, flags, &read.Common)
	publishInvite(read, server, log)
	return nil
}

// publishInvite keeps an invite with a secret out of the log, which has more readers than the token's file.
func publishInvite(read *settings.Server, server *bridge.Server, log *slog.Logger) {
	invite := read.Invite(server.Config(), server.Addr())
	var attrs []any
	if !invite.Secret() {
		attrs = append(attrs, "invite", invite.String())
	}
	if read.InviteFile != "" {
		if err := writeInvite(read.InviteFile, invite); err != nil {
			log.Error("cannot write the invite", "reason", err.Error())
			return
		}
		attrs = append(attrs, "file", string(read.InviteFile))
	}
	if attrs == nil {
		log.Info("the players' invite holds a secret, and so is not logged; set invite-file to have it")
		return
	}
	log.Info("give players this invite", attrs...)
}
