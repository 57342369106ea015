package vectors

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Vector is one conversation as a client sees it.
type Vector struct {
	Path string
	// Settings are the lines before the first step.
	Settings []string
	Steps    []Step
}

// Step is something that happens to the client, and what must follow.
type Step struct {
	// Line counts from 1.
	Line    int
	Command string
	Results []string
	// Checks are the lines for the judge, without their mark.
	Checks []string
}

// Load reads a vector.
func Load(path string) (Vector, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return Vector{}, err
	}
	v := Vector{Path: path}
	for i, line := range splitLines(string(text)) {
		last := len(v.Steps) - 1
		switch {
		case line == "" || line[0] == '#':
		case last < 0 && !strings.HasPrefix(line, "connect "):
			v.Settings = append(v.Settings, line)
		case line[0] == '\t':
			v.Steps[last].Results = append(v.Steps[last].Results, line[1:])
		case line[0] == '?':
			v.Steps[last].Checks = append(v.Steps[last].Checks, strings.TrimSpace(line[1:]))
		default:
			v.Steps = append(v.Steps, Step{Line: i + 1, Command: line})
		}
	}
	if len(v.Steps) == 0 {
		return Vector{}, fmt.Errorf("%s is no vector: it has no connect step", path)
	}
	return v, nil
}

// Paths returns those of the vectors in a folder, of which there must be some.
func Paths(folder string) ([]string, error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".txt" {
			paths = append(paths, filepath.Join(folder, entry.Name()))
		}
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("%s has no vectors", folder)
	}
	return paths, nil
}

func splitLines(text string) []string {
	return strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
}

func clock(ms int) time.Time { return time.UnixMilli(int64(ms)).AddDate(30, 0, 0) }
