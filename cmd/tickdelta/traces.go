package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/tickdelta/tickdelta/cmd/internal/capture"
	"github.com/tickdelta/tickdelta/internal/trace"
)

// loadTrace is [trace.Load], with advice for someone who has given it a packet capture.
func loadTrace(path string) (*trace.Trace, error) {
	recording, err := trace.Load(path)
	if errors.Is(err, trace.ErrNotTrace) && isCapture(path) {
		return nil, fmt.Errorf(`%w; if it is a packet capture, "tickdelta analyze" reads it, and with --trace makes a trace of it`, err)
	}
	return recording, err
}

func isCapture(path string) bool {
	// A pipe cannot be read again.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	reader, err := capture.Open(file)
	if err != nil {
		return false
	}
	reader.Close()
	return true
}
