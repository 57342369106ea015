package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/settings"
	"github.com/tickdelta/tickdelta/cmd/internal/wholefile"
)

// writeInvite replaces the file at once, since a web server may be handing it out. Only its owner can read a secret one.
func writeInvite(path settings.Path, invite *settings.Invite) error {
	mode := fs.FileMode(0o644)
	if invite.Secret() {
		mode = 0o600
	}
	return wholefile.WriteWithMode(string(path), []byte(invite.FileText()), mode)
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
