package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The test program is its own player, which prints what the file beside the vector says.
func TestMain(m *testing.M) {
	if len(os.Args) != 3 || os.Args[1] != "play" {
		os.Exit(m.Run())
	}
	transcript, err := os.ReadFile(os.Args[2] + ".out")
	if err != nil {
		os.Exit(3)
	}
	fmt.Print(string(transcript))
}

func TestVerdicts(t *testing.T) {
	const vector = "connect 0\npacket 5 00\n\terror malformed\n"
	for _, c := range []struct {
		name        string
		transcripts []string
		want        string
		conforms    bool
	}{
		{"some skipped", []string{vector, "skip\n"}, "1 passed, 1 skipped, 0 failed", true},
		{"all skipped", []string{"skip\n"}, "0 passed, 1 skipped, 0 failed", false},
		{"a wrong result", []string{vector, "connect 0\npacket 5 00\n"}, `1.txt:2: got [], want ["error malformed"]`, false},
		{"a player that fails", []string{vector, ""}, "exit status 3", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := t.TempDir()
			for i, transcript := range c.transcripts {
				path := filepath.Join(dir, fmt.Sprint(i, ".txt"))
				write(t, path, vector)
				if transcript != "" {
					write(t, path+".out", transcript)
				}
			}
			var out strings.Builder
			err := run([]string{dir, os.Args[0], "play"}, &out)
			if (err == nil) != c.conforms || !strings.Contains(out.String(), c.want) {
				t.Errorf("got %v and\n%s\nwant %s", err, &out, c.want)
			}
		})
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}
