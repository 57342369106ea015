// Package tracetest writes whole traces for tests.
package tracetest

import (
	"bytes"
	"os"
	"strings"

	"github.com/tickdelta/tickdelta/internal/trace"
)

// Save writes frames to path, under zstd if its name ends in .zst.
func Save(path string, frames []trace.Frame) error {
	var file bytes.Buffer
	writer := trace.NewWriter(&file, strings.HasSuffix(path, ".zst"))
	for _, frame := range frames {
		if err := writer.Add(frame); err != nil {
			return err
		}
	}
	if err := writer.Close(); err != nil {
		return err
	}
	return os.WriteFile(path, file.Bytes(), 0o600)
}
