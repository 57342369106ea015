package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/tickdelta/tickdelta/internal/bench"
	"github.com/tickdelta/tickdelta/plugins"
)

// pluginFlags is the part that bench and replay share.
type pluginFlags struct {
	Plugin    string     `placeholder:"PROGRAM" help:"A field encoder, which gives fields and mask their schema."`
	PluginArg pluginArgs `placeholder:"ARG" help:"An argument for the plugin. May be repeated."`
}

// pluginArgs takes each value as it is, even one that looks like a flag or has a comma.
type pluginArgs []string

func (a *pluginArgs) Decode(ctx *kong.DecodeContext) error {
	token := ctx.Scan.Pop()
	if token.IsEOL() {
		return errors.New("it needs a value")
	}
	*a = append(*a, token.String())
	return nil
}

func (p *pluginFlags) check() error {
	if p.Plugin == "" && len(p.PluginArg) > 0 {
		return errors.New("--plugin-arg needs --plugin")
	}
	return nil
}

func (p *pluginFlags) serves(codec string) bool {
	return p.Plugin != "" && bench.FieldCodec(codec) != nil
}

// noteIfUnused tells a user who names a plugin, and only codecs that take none.
func (p *pluginFlags) noteIfUnused(con console, codecs ...string) {
	if p.Plugin != "" && len(codecs) > 0 && !slices.ContainsFunc(codecs, p.serves) {
		fmt.Fprintln(con.log, "tickdelta: --plugin is not used, as it serves only --codec fields and mask")
	}
}

func (p *pluginFlags) start(ctx context.Context, codec string, options plugins.Options) (*plugins.Host, error) {
	options.Codec = bench.FieldCodec(codec)
	return plugins.Start(ctx, plugins.Program{Path: p.Plugin, Args: p.PluginArg}, options)
}

func (c console) logger() *slog.Logger { return slog.New(slog.NewTextHandler(c.log, nil)) }
