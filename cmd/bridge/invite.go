package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/settings"
)

// checkWritable finds a wrong path before the server has taken over from another.
func checkWritable(path settings.Path) error {
	if path == "" {
		return nil
	}
	if info, err := os.Stat(string(path)); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s exists and is not a file", path)
	}
	file, err := createBeside(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), os.Remove(file.Name()))
}

func createBeside(path settings.Path) (*os.File, error) {
	file, err := os.CreateTemp(filepath.Dir(string(path)), ".new-*")
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		failure.Path = string(path)
	}
	return file, err
}

// writeInvite replaces the file at once, since a web server may be handing it out. Only its owner can read a secret one.
func writeInvite(path settings.Path, invite *settings.Invite) error {
	file, err := createBeside(path)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(invite.FileText())
	if !invite.Secret() {
		err = errors.Join(err, file.Chmod(0o644))
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), string(path))
}

// findInvite returns the invite's file in a folder, or "" if there is none.
func findInvite(folder string) (string, error) {
	entries, _ := os.ReadDir(folder) // a folder that cannot be listed has none
	var found []string
	for _, entry := range entries {
		// Notepad and browsers add .txt, and macOS leaves a "._" twin in archives.
		name := strings.TrimSuffix(strings.ToLower(entry.Name()), ".txt")
		if strings.HasSuffix(name, settings.InviteSuffix) && !strings.HasPrefix(name, "._") && !entry.IsDir() {
			found = append(found, entry.Name())
		}
	}
	switch len(found) {
	case 0:
		return "", nil
	case 1:
		return filepath.Join(folder, found[0]), nil
	}
	return "", fmt.Errorf("there are several invites in %s: %s; keep one there, or name the one that you want", folder, strings.Join(found, ", "))
}
