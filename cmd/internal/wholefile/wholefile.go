// Package wholefile replaces a file at once, so that neither a reader nor a
// failure leaves anyone with half of it. A symbolic link is followed.
package wholefile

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

// Write is [WriteFrom] for content that is at hand. It writes nothing once ctx is done.
func Write(ctx context.Context, path string, content []byte) error {
	return WriteFrom(path, func(w io.Writer) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		_, err := w.Write(content)
		return err
	})
}

// WriteFrom replaces the file at path with what fill writes, or leaves it as it
// was. An existing file keeps its permissions. A device or a pipe is written to, not replaced.
func WriteFrom(path string, fill func(io.Writer) error) error {
	old, err := os.Stat(path)
	if err == nil && !old.Mode().IsRegular() {
		device, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(fill(device), device.Close())
	}
	return replace(path, 0o666, func(temp *os.File) error {
		if old != nil {
			// Some file systems have no permissions to keep.
			_ = temp.Chmod(old.Mode().Perm())
		}
		return fill(temp)
	})
}

// WriteWithMode replaces a regular file with one that has the given permissions,
// whatever the old file and the umask had.
func WriteWithMode(path string, content []byte, mode fs.FileMode) error {
	if err := refuseSpecial(path); err != nil {
		return err
	}
	return replace(path, mode, func(temp *os.File) error {
		// The file was created with at most this mode, so a failure here exposes nothing.
		_ = temp.Chmod(mode)
		_, err := temp.Write(content)
		return err
	})
}

// CheckWritable returns the error that [WriteWithMode] would have for the path, and changes nothing.
func CheckWritable(path string) error {
	if err := refuseSpecial(path); err != nil {
		return err
	}
	temp, _, err := createBeside(path, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(temp.Close(), os.Remove(temp.Name()))
}

func refuseSpecial(path string) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s exists and is not a file", path)
	}
	return nil
}

func replace(path string, mode fs.FileMode, fill func(temp *os.File) error) error {
	temp, final, err := createBeside(path, mode)
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	if err := errors.Join(fill(temp), temp.Sync(), temp.Close()); err != nil {
		return writeError(path, err)
	}
	if err := os.Rename(temp.Name(), final); err != nil {
		return writeError(path, errors.Unwrap(err))
	}
	return nil
}

// createBeside makes a temporary file in the folder of final, which is path with its links followed.
func createBeside(path string, mode fs.FileMode) (temp *os.File, final string, err error) {
	if path == "" {
		return nil, "", errors.New("the name of the file to write is empty")
	}
	final = path
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		final = resolved
	}
	temp, err = os.OpenFile(filepath.Join(filepath.Dir(final), ".tickdelta-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return nil, "", writeError(path, err)
	}
	return temp, final, nil
}

// writeError names the file that was asked for, not the temporary one.
func writeError(path string, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return fmt.Errorf("write %s: %w", path, err)
}
