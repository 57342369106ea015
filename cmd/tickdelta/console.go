package main

import (
	"encoding/json"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// console is where a subcommand writes: results to out, progress and notes to log.
type console struct{ out, log io.Writer }

func (c console) printJSON(result any) error { return json.NewEncoder(c.out).Encode(result) }

// progress returns a bar that shows only on a terminal, and leaves nothing behind.
func (c console) progress(steps int) *progressbar.ProgressBar {
	if !isTerminal(c.log) {
		return progressbar.DefaultSilent(int64(steps))
	}
	return progressbar.NewOptions(steps,
		progressbar.OptionSetWriter(c.log),
		progressbar.OptionSetWidth(20),
		progressbar.OptionShowDescriptionAtLineEnd(),
		progressbar.OptionThrottle(50*time.Millisecond),
		progressbar.OptionClearOnFinish())
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}
