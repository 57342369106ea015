package child

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/tickdelta/tickdelta/internal/printable"
)

const (
	maxLine = 2 << 10
	// This takes the trace of a crash, and keeps a loop from filling the disk.
	maxLinesPerSecond = 200
)

// WarningPrefix starts a line of output that the host logs as a warning.
const WarningPrefix = "warning:"

// outputLog passes what a plugin prints to the host's log, line by line.
type outputLog struct {
	logger *slog.Logger

	mu   sync.Mutex
	last string
	// lines counts those printed in the second that began at secondStart.
	lines       int
	secondStart time.Time
}

func (o *outputLog) line(text string) {
	text = printable.Text(text)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.last = text
	if now := time.Now(); now.Sub(o.secondStart) >= time.Second {
		if dropped := o.lines - maxLinesPerSecond; dropped > 0 {
			o.logger.Warn("plugin output was left out", "lines", dropped)
		}
		o.secondStart, o.lines = now, 0
	}
	o.lines++
	if o.lines > maxLinesPerSecond {
		return
	}
	if warning, ok := strings.CutPrefix(text, WarningPrefix); ok {
		o.logger.Warn("plugin output", "line", strings.TrimSpace(warning))
	} else {
		o.logger.Info("plugin output", "line", text)
	}
}

func (o *outputLog) lastLine() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.last
}

// lastWords returns an ending for an error message.
func (o *outputLog) lastWords() string {
	last := o.lastLine()
	if last == "" {
		return ""
	}
	return fmt.Sprintf("; its last words were: %.400s", last)
}

// writer returns a writer for one source of output.
func (o *outputLog) writer() io.Writer { return &lineWriter{log: o} }

type lineWriter struct {
	log  *outputLog
	line []byte
}

func (w *lineWriter) Write(b []byte) (int, error) {
	for part := range bytes.Lines(b) {
		w.line = append(w.line, part[:min(len(part), maxLine-len(w.line))]...)
		if part[len(part)-1] != '\n' {
			break
		}
		if text := bytes.TrimRight(w.line, "\r\n"); len(text) > 0 {
			w.log.line(string(text))
		}
		w.line = w.line[:0]
	}
	return len(b), nil
}
