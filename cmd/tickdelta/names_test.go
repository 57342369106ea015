package main

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/cmd/internal/cli"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

func TestFileNamesReachTheTerminalAsText(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("its file names hold no control characters")
	}
	const name, shown = "a\x1b[2Jb", `a\x1b[2Jb`
	dir := t.TempDir()
	good := filepath.Join(dir, name+".trace.zst")
	testkit.NoError(t, os.Rename(sampleTrace(t, false), good))
	junk := writeFile(t, filepath.Join(dir, name+".junk"), "junk")
	for _, c := range []struct {
		exit int
		args []string
	}{
		{cli.ExitOK, []string{"bench", good, "--codec", "raw"}},
		{cli.ExitOK, []string{"replay", good, "--transport", "tcp"}},
		{cli.ExitOK, []string{"analyze", good}},
		{cli.ExitFailed, []string{"bench", junk}},
		{cli.ExitFailed, []string{"analyze", junk}},
		{cli.ExitFailed, []string{"vcdiff", "decode", junk, junk, filepath.Join(dir, "out")}},
		{cli.ExitUsage, []string{name}},
	} {
		stdout, stderr := invoke(t, c.exit, c.args...)
		if all := stdout + stderr; strings.Contains(all, name) || !strings.Contains(all, shown) {
			t.Errorf("%q printed %q", c.args, all)
		}
	}
}
