package csharp

import (
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

const (
	packageDir = "Tickdelta"
	samplesDir = "Samples~"
	vectorsDir = "../../conformance/v1"
	vectorsOf2 = "../../conformance/v2"
)

var (
	dotnet   = flag.String("dotnet", "", "the program dotnet of a .NET SDK, which then runs the tests in place of Mono")
	buildDir string
)

func TestMain(m *testing.M) {
	buildDir = testkit.Must(os.MkdirTemp("", "tickdelta-csharp"))
	defer os.RemoveAll(buildDir)
	m.Run()
}

// filesUnder lists a folder's files with an extension. It opens each, so that go test's cache notices a change.
func filesUnder(dir, ext string) (paths []string) {
	testkit.Must(0, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.Name() == "obj" || entry.Name() == "bin" || entry.Name() == samplesDir) {
			return fs.SkipDir
		}
		if err == nil && filepath.Ext(path) == ext {
			paths = append(paths, path)
			_, err = os.ReadFile(path)
		}
		return err
	}))
	return paths
}

// program is the Tests program of one release.
type program struct {
	// source is its folder clients/csharp, or empty if that is not at hand.
	source string
	build  func() (string, error)
}

var present, firstRelease = newProgram("present", "."), newProgram("first", firstReleaseSource())

func firstReleaseSource() string {
	if checkout := os.Getenv("FIRST_RELEASE"); checkout != "" {
		return filepath.Join(checkout, "clients", "csharp")
	}
	return ""
}

// newProgram compiles the library by itself, so that it needs nothing from the tests. A public member without a comment is an error.
func newProgram(name, source string) program {
	return program{source, sync.OnceValues(func() (string, error) {
		dir := filepath.Join(buildDir, name)
		testkit.Must(0, os.Mkdir(dir, 0o700))
		library, tests := filepath.Join(dir, "Tickdelta.dll"), filepath.Join(dir, "Tickdelta.Tests.exe")
		for _, args := range [][]string{
			append(filesUnder(filepath.Join(source, packageDir), ".cs"), "-target:library", "-doc:"+filepath.Join(dir, "Tickdelta.xml"), "-out:"+library),
			append(filesUnder(filepath.Join(source, "Tests"), ".cs"), "-r:"+library, "-out:"+tests),
		} {
			if out, err := exec.Command("mcs", append(args, "-optimize", "-debug", "-warnaserror", "-langversion:7.2")...).CombinedOutput(); err != nil {
				return "", fmt.Errorf("mcs: %w\n%s", err, out)
			}
		}
		return tests, nil
	})}
}

// library builds the program, and returns the path of the client's library beside it.
func (p program) library(tb testing.TB) string {
	tb.Helper()
	if p.source == "" {
		testenv.Missing(tb, "FIRST_RELEASE names no source of the first release")
	}
	testenv.Program(tb, "mcs")
	tests, err := p.build()
	if err != nil {
		tb.Fatal(err)
	}
	return filepath.Join(filepath.Dir(tests), "Tickdelta.dll")
}

// command returns the program with its arguments, under the runtime that the flags choose.
func (p program) command(tb testing.TB, args ...string) *exec.Cmd {
	tb.Helper()
	return p.commandUnder(tb, *dotnet, args...)
}

// commandUnder uses Mono if dotnet is empty.
func (p program) commandUnder(tb testing.TB, dotnet string, args ...string) *exec.Cmd {
	tb.Helper()
	return managed(tb, dotnet, append([]string{filepath.Join(filepath.Dir(p.library(tb)), "Tickdelta.Tests.exe")}, args...))
}

// managed returns the command for a built program and its arguments, under Mono if dotnet is empty.
func managed(tb testing.TB, dotnet string, args []string) *exec.Cmd {
	tb.Helper()
	ctx, cancel := context.WithTimeout(testkit.Lifetime(tb), 5*time.Minute)
	tb.Cleanup(cancel)
	if dotnet == "" {
		return exec.CommandContext(ctx, testenv.Program(tb, "mono"), append([]string{"--debug"}, args...)...)
	}
	return exec.CommandContext(ctx, testenv.Program(tb, dotnet), append([]string{"exec", "--runtimeconfig", "testdata/runtimeconfig.json"}, args...)...)
}

func run(tb testing.TB, args ...string) string {
	tb.Helper()
	return output(tb, present.command(tb, args...))
}

func output(tb testing.TB, command *exec.Cmd) string {
	tb.Helper()
	out, err := command.CombinedOutput()
	if err != nil {
		tb.Fatalf("%s: %v\n%s", command, err, out)
	}
	return strings.TrimSpace(string(out))
}

func save(tb testing.TB, name string, content []byte) string {
	path := filepath.Join(tb.TempDir(), name)
	testkit.Must(0, os.WriteFile(path, content, 0o600))
	return path
}

func saveFrames(tb testing.TB, frames [][]byte) string {
	var content []byte
	for _, frame := range frames {
		content = append(binary.AppendUvarint(content, uint64(len(frame))), frame...)
	}
	return save(tb, "frames", content)
}
