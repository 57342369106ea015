// Package analyze predicts from a packet capture what a bridge pair would save.
//
// It reads the capture several times, because each step needs the whole answer
// of the one before: which flows are the game, where its messages end, which
// kinds there are, which of those may be complete state, and what all that costs.
// No step holds more than a bounded amount, however long the capture is.
package analyze

import (
	"context"
	"io"
	"net/netip"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
	"github.com/tickdelta/tickdelta/cmd/internal/capture"
)

// Options are the operator's choices.
type Options struct {
	// Port is the game server's, or zero to find it.
	Port uint16
	// Host is the game server's address, and Transport the one to look at. Either may be left out.
	Host      netip.Addr
	Transport capture.Transport
	// RTT is the round trip between the two bridges.
	RTT time.Duration
	// Rules, if any, are tried in place of those that would be offered.
	Rules []tunnel.Rule
	// Progress, if set, hears often what is being done and how many bytes of the file that has read.
	Progress func(step string, read int64)
}

// Analysis is a capture and what has been learned about it.
type Analysis struct {
	Result

	file    *io.SectionReader
	options Options
	game    game
	catalog catalog
	// richest has, for each row's kind, the player with the most messages of it.
	richest map[*kind]record
	// brief says that only the total of the default plan is wanted.
	brief bool
	// twin is the analysis of the port's other transport, or nil. Result covers both.
	twin *Analysis
}

// Run analyses a capture. A file that can be opened gives a Result, whose notes
// say what could not be read. Without a game in it, Result.Game is nil.
func Run(ctx context.Context, file *io.SectionReader, options Options) (*Analysis, error) {
	a := &Analysis{file: file, options: options}
	games, err := a.findGames(ctx)
	if err != nil || len(games) == 0 {
		return a, err
	}
	if len(games) == 2 {
		// Their charts have to share their steps.
		first, last := min(games[0].first, games[1].first), max(games[0].last, games[1].last)
		for _, g := range games {
			g.first = first
			g.last = last
		}
		a.twin = &Analysis{file: file, options: options, game: games[1]}
		// The bridge has rules for its first game alone.
		a.twin.options.Rules = nil
		if err := a.twin.study(ctx, a.twin.findKinds); err != nil {
			return nil, err
		}
	}
	a.game = games[0]
	if err := a.study(ctx, a.findFraming, a.findKinds, a.findRules); err != nil {
		return nil, err
	}
	a.absorbTwin()
	a.choose()
	return a, nil
}

// read shows each packet to visit, until that returns false.
func (a *Analysis) read(ctx context.Context, step string, visit func(*capture.Packet) bool) (capture.Summary, error) {
	file := &watchedFile{ctx: ctx, file: io.NewSectionReader(a.file, 0, a.file.Size()), step: step, progress: a.options.Progress}
	reader, err := capture.Open(file)
	if err != nil {
		return capture.Summary{}, file.blame(err)
	}
	defer reader.Close()
	for {
		if p, ok := reader.Next(); !ok || !visit(p) || ctx.Err() != nil {
			return reader.Summary(), file.blame(nil)
		}
	}
}

// watchedFile reports progress, and tells a failure to read from a flaw in what was read.
type watchedFile struct {
	ctx      context.Context
	file     io.Reader
	step     string
	progress func(string, int64)
	read     int64
	err      error
}

func (w *watchedFile) Read(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	if w.progress != nil {
		w.progress(w.step, w.read)
	}
	n, err := w.file.Read(p)
	w.read += int64(n)
	if err != nil && err != io.EOF {
		w.err = err
	}
	return n, err
}

func (w *watchedFile) blame(flaw error) error {
	switch {
	case w.ctx.Err() != nil:
		return w.ctx.Err()
	case w.err != nil:
		return w.err
	}
	return flaw
}
