package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// writeWhole replaces the file at path with content, or leaves it as it was. A
// link is followed, and an existing file keeps its permissions.
func writeWhole(path string, content []byte) error {
	old, err := os.Stat(path)
	if err == nil && !old.Mode().IsRegular() {
		// A device or a pipe must be written to, not replaced.
		return os.WriteFile(path, content, 0o666)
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
	_, err = temp.Write(content)
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return writeError(path, err)
	}
	return os.Rename(temp.Name(), final)
}

// writeError names the file that was asked for, not the temporary one.
func writeError(path string, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return fmt.Errorf("write %s: %w", path, err)
}
