package child

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"
)

const (
	maxLine = 2 << 10
	// This takes the trace of a crash, and keeps a loop from filling the disk.
	maxLinesPerSecond = 200
)

// outputLog passes what a plugin prints to the host's log, line by line.
type outputLog struct {
	logger *slog.Logger

	mu     sync.Mutex
	last   string
	second time.Time
	lines  int
}

func (o *outputLog) line(text string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.last = text
	if now := time.Now(); now.Sub(o.second) >= time.Second {
		if dropped := o.lines - maxLinesPerSecond; dropped > 0 {
			o.logger.Warn("plugin output was left out", "lines", dropped)
		}
		o.second, o.lines = now, 0
	}
	if o.lines++; o.lines <= maxLinesPerSecond {
		o.logger.Info("plugin output", "line", text)
	}
}

// lastWords returns an ending for an error message.
func (o *outputLog) lastWords() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.last == "" {
		return ""
	}
	return fmt.Sprintf("; its last words were %.400q", o.last)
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
