package main

import (
	"fmt"
	"io"

	"github.com/alecthomas/kong"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/link"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/settings"
	"github.com/tickdelta/tickdelta/internal/printable"
)

type checkCommand struct {
	File string `arg:"" help:"The TOML file of a server or a client, or an invite."`
}

// Run opens no socket, so it can check a file while the bridge that will use it is running.
func (c *checkCommand) Run(p process) error {
	if settings.IsInvite(c.File) {
		return checkClient(settings.Client{Invite: c.File}, p)
	}
	file, err := settings.Open(c.File)
	if err != nil {
		return err
	}
	common := settings.Common{Config: settings.Path(c.File)}
	if file.ForClient() {
		return checkClient(settings.Client{Common: common}, p)
	}
	return checkServer(settings.Server{Common: common}, p)
}

func checkServer(s settings.Server, p process) error {
	if err := kong.ApplyDefaults(&s); err != nil {
		return err
	}
	if err := s.Load(); err != nil {
		return err
	}
	cfg, err := s.Resolve()
	if err != nil {
		return err
	}
	fmt.Fprintf(p.out, "ok: a server on %v for the game at %v\n", s.Listen, s.Game)
	for _, rule := range cfg.Rules {
		fmt.Fprintf(p.out, "snapshots: %s\n", printable.Text(rule.String()))
	}
	if cfg.Certificate != nil {
		fmt.Fprintf(p.out, "pin: %v\n", link.PinOf(cfg.Certificate.Leaf))
	}
	describe(cfg.Config, p.out)
	printWarnings(&s.Common, p.log)
	return nil
}

func checkClient(c settings.Client, p process) error {
	if err := kong.ApplyDefaults(&c); err != nil {
		return err
	}
	if err := c.Load(); err != nil {
		return err
	}
	cfg, err := c.Resolve()
	if err != nil {
		return err
	}
	fmt.Fprintf(p.out, "ok: a client on %v for the server at %v\n", c.Listen, c.Server)
	describe(cfg.Config, p.out)
	printWarnings(&c.Common, p.log)
	return nil
}

func printWarnings(read *settings.Common, log io.Writer) {
	for _, warning := range read.Warnings() {
		fmt.Fprintln(log, "bridge: warning:", warning)
	}
}

// describe prints what decides who may play.
func describe(cfg bridge.Config, out io.Writer) {
	if cfg.Token != "" {
		fmt.Fprintf(out, "token: %d characters\n", len(cfg.Token))
	}
	if len(cfg.Access.Allow) > 0 {
		fmt.Fprintln(out, "allow:", cfg.Access.Allow)
	}
	if len(cfg.Access.Deny) > 0 {
		fmt.Fprintln(out, "deny:", cfg.Access.Deny)
	}
	fmt.Fprintln(out, "max-players:", cfg.Access.MaxPlayers)
}
