package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// writeWhole replaces the file at path with content, or leaves it as it was. A
// link is followed, and an existing file keeps its permissions.
func writeWhole(ctx context.Context, path string, content []byte) error {
	return writeWholeFrom(path, func(w io.Writer) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		_, err := w.Write(content)
		return err
	})
}

// writeWholeFrom is writeWhole for content that fill produces as it goes.
func writeWholeFrom(path string, fill func(io.Writer) error) error {
	if path == "" {
		return errors.New("the name of the file to write is empty")
	}
	old, err := os.Stat(path)
	if err == nil && !old.Mode().IsRegular() {
		// A device or a pipe must be written to, not replaced.
		device, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(fill(device), device.Close())
	}
	final := path
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		final = resolved
	}
	temp, err := os.OpenFile(filepath.Join(filepath.Dir(final), ".tickdelta-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return writeError(path, err)
	}
	defer os.Remove(temp.Name())
	if old != nil {
		// Some file systems have no permissions to keep.
		_ = temp.Chmod(old.Mode().Perm())
	}
	if err := errors.Join(fill(temp), temp.Sync(), temp.Close()); err != nil {
		return writeError(path, err)
	}
	if err := os.Rename(temp.Name(), final); err != nil {
		return writeError(path, errors.Unwrap(err))
	}
	return nil
}

// writeError names the file that was asked for, not the temporary one.
func writeError(path string, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return fmt.Errorf("write %s: %w", path, err)
}
