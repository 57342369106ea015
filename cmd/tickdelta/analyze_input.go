package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/tickdelta/tickdelta/cmd/internal/capture"
	"github.com/tickdelta/tickdelta/cmd/internal/units"
)

// captureInput is a capture that can be read several times, and is the same each time even if its file grows.
type captureInput struct {
	name    string
	content *io.SectionReader
	close   func()
}

func openCapture(ctx context.Context, path string, con console) (captureInput, error) {
	if path == "-" {
		if term.IsTerminal(int(os.Stdin.Fd())) {
			return captureInput{}, errors.New("standard input is a terminal: pipe a capture in, or name a file")
		}
		return takeCapture(ctx, "standard input", os.Stdin, con)
	}
	file, err := os.Open(path)
	if err != nil {
		return captureInput{}, err
	}
	in, err := takeCapture(ctx, path, file, con)
	if err != nil {
		_ = file.Close()
		return in, err
	}
	release := in.close
	in.close = func() {
		release()
		_ = file.Close()
	}
	return in, nil
}

func takeCapture(ctx context.Context, name string, file *os.File, con console) (captureInput, error) {
	info, err := file.Stat()
	switch {
	case err != nil:
		return captureInput{}, err
	case info.IsDir():
		return captureInput{}, fmt.Errorf("%s is a folder, not a capture", name)
	case info.Mode().IsRegular():
		return captureInput{name, io.NewSectionReader(file, 0, info.Size()), func() {}}, nil
	}
	in, err := spool(ctx, name, file, con)
	if err != nil {
		return in, fmt.Errorf("%s: %w", name, err)
	}
	return in, nil
}

// spool keeps a pipe's bytes in a temporary file. An interrupt ends the pipe,
// and what came before it counts.
func spool(ctx context.Context, name string, pipe io.Reader, con console) (captureInput, error) {
	temp, err := os.CreateTemp("", "tickdelta-capture-")
	if err != nil {
		return captureInput{}, fmt.Errorf("a pipe needs a temporary file; set TMPDIR, or name a file: %w", err)
	}
	// Where the system allows, the file loses its name at once, so that no crash leaves traffic behind.
	unlinked := os.Remove(temp.Name()) == nil
	discard := func() {
		_ = temp.Close()
		if !unlinked {
			_ = os.Remove(temp.Name())
		}
	}
	source, sink := io.Pipe()
	defer source.Close()
	// A read of standard input cannot be cancelled, so this goroutine may last until the program ends.
	go func() {
		_, err := io.Copy(sink, pipe)
		sink.CloseWithError(err)
	}()
	defer context.AfterFunc(ctx, func() { _ = sink.Close() })()

	size, err := copyCapture(temp, source, newStepMeter(con, -1))
	if err != nil {
		discard()
		return captureInput{}, err
	}
	return captureInput{name, io.NewSectionReader(temp, 0, size), discard}, nil
}

// copyCapture looks at the start first, so that an endless pipe of something else cannot fill the disk.
func copyCapture(dst io.Writer, src io.Reader, meter *stepMeter) (size int64, err error) {
	const chunk = 32 << 10
	defer meter.clear()
	var start bytes.Buffer
	if _, err := io.CopyN(&start, src, chunk); err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	if reader, err := capture.Open(bytes.NewReader(start.Bytes())); err == nil {
		reader.Close()
	} else if errors.Is(err, capture.ErrNotCapture) {
		return 0, err
	}
	for src = io.MultiReader(&start, src); ; {
		n, err := io.CopyN(dst, src, chunk)
		size += n
		if errors.Is(err, io.EOF) {
			return size, nil
		} else if err != nil {
			return 0, err
		}
		meter.show("receiving", size)
	}
}

// logEvery is how often progress goes to a log that is not a terminal.
const logEvery = 10 * time.Second

// stepMeter shows how far each reading of a capture has come.
type stepMeter struct {
	con console
	// size is negative if it is not known.
	size     int64
	step     string
	bar      *progressbar.ProgressBar
	loggedAt time.Time
}

func newStepMeter(con console, size int64) *stepMeter {
	return &stepMeter{con: con, size: size, loggedAt: time.Now()}
}

func (m *stepMeter) show(step string, read int64) {
	const barSteps = 1000
	status, steps := step+", "+units.Bytes(read), -1
	if m.size > 0 {
		status += " of " + units.Bytes(m.size)
		steps = barSteps
	}
	if !isTerminal(m.con.log) {
		if time.Since(m.loggedAt) >= logEvery {
			m.loggedAt = time.Now()
			fmt.Fprintln(m.con.log, status)
		}
		return
	}
	if step != m.step {
		m.clear()
		m.step, m.bar = step, m.con.progress(steps)
	}
	m.bar.Describe(status)
	_ = m.bar.Set64(min(barSteps*read/max(m.size, 1), barSteps-1))
}

func (m *stepMeter) clear() {
	if m.bar != nil {
		_ = m.bar.Clear()
		_ = m.bar.Exit()
	}
	m.step = ""
	m.bar = nil
}
