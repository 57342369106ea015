package plugins

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/plugins/internal/fixture"
)

type badStart struct {
	name, role, file, content string
	change                    func(*Program, stage)
	want                      error
	words                     string
}

var badStarts = []badStart{
	{name: "missing file", change: func(p *Program, s stage) { p.Path = filepath.Join(string(s), "absent") }, want: fs.ErrNotExist, words: "absent"},
	{name: "not in PATH", change: func(p *Program, _ stage) { p.Path = "no-such-plugin" }, want: exec.ErrNotFound, words: "no-such-plugin"},
	{name: "not a program", change: func(p *Program, s stage) {
		p.Path = filepath.Join(string(s), "notes.exe")
		if err := os.WriteFile(p.Path, []byte("notes"), 0o700); err != nil {
			panic(err)
		}
	}, want: ErrNotPlugin, words: "notes.exe"},
	{name: "exits", role: "quit", want: ErrNotPlugin, words: ": no licence key (it then ended with exit status 3)"},
	{name: "exits with escapes", role: "quit", file: "line", content: "\x1b[2J\a", want: ErrNotPlugin, words: `no licence key\x1b[2J\a`},
	{name: "escapes in the path", change: func(p *Program, _ stage) { p.Path = "no-such\x1b[2J" }, want: exec.ErrNotFound, words: `no-such\x1b[2J`},
	{name: "prints", role: "print", file: "line", content: "Usage: frob", want: ErrNotPlugin, words: `printed "Usage: frob"`},
	{name: "prints without end", role: "print", file: "line", content: strings.Repeat("y", 1<<20), want: ErrNotPlugin, words: `printed "yyy`},
	{name: "silent", role: "silent", want: ErrNotPlugin, words: "within StartTimeout"},
	{name: "other service", role: "foreign", file: "fault", content: "serves nothing", want: ErrNotPlugin, words: "unknown service"},
	{name: "not gRPC", role: "print", file: "line", content: "1|1|unix|none|netrpc", want: ErrNotPlugin, words: "netrpc"},
	{name: "host name", role: "print", file: "line", content: "1|1|tcp|localhost|grpc", want: ErrNotPlugin, words: "loopback"},
	{name: "bad schema", role: "foreign", file: "fault", content: "bad schema", want: schema.ErrDefinition, words: `"a b"`},
	{name: "wrong version", role: "print", file: "line", content: "1|2|unix|none|grpc", want: ErrVersion, words: `version "2", and this host 1`},
	{name: "wrong pin", role: "plugin", change: func(p *Program, _ stage) { p.SHA256 = "00ff" }, want: ErrPin, words: `the pin is "00ff"`},
}

func (c badStart) program(tb testing.TB) Program {
	s := stage(tb.TempDir())
	program := s.program(c.role)
	if c.file != "" {
		s.write(c.file, c.content)
	}
	if c.change != nil {
		c.change(&program, s)
	}
	return program
}

func TestStartNamesTheCause(t *testing.T) {
	for _, c := range badStarts {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			options := quick
			if c.role == "silent" {
				options.StartTimeout = 200 * time.Millisecond
			}
			host, err := Start(t.Context(), c.program(t), options)
			if host != nil || !errors.Is(err, c.want) || !strings.Contains(err.Error(), c.words) {
				t.Fatalf("got %.300v, want %q with %q", err, c.want, c.words)
			}
			if strings.ContainsFunc(err.Error(), unicode.IsControl) || strings.Contains(err.Error(), ErrNotPlugin.Error()) {
				t.Errorf("%.300q has a control character, or blames a program that gave a cause", err)
			}
		})
	}
}

// BenchmarkFailedStart is the time until the error, with the default options.
func BenchmarkFailedStart(b *testing.B) {
	for _, c := range badStarts {
		b.Run(c.name, func(b *testing.B) {
			program := c.program(b)
			for b.Loop() {
				if _, err := Start(b.Context(), program, Options{}); !errors.Is(err, c.want) {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestStartEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(50*time.Millisecond, cancel)
	if _, err := Start(ctx, stage(t.TempDir()).program("silent"), quick); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func TestNonsenseOptionsAreRefused(t *testing.T) {
	for _, options := range []Options{{Deadline: -1}, {HangTimeout: 1}, {MaxBackoff: 1}, {MaxReply: 1000}, {StartTimeout: -1}, {Workers: -1}, {Workers: 1 << 20}} {
		if _, err := Embed(fixture.Units{}, options); !errors.Is(err, deltamw.ErrConfig) {
			t.Errorf("%+v: %v", options, err)
		}
	}
}

func TestPinHoldsForEveryStart(t *testing.T) {
	s := stage(t.TempDir())
	program := s.program("plugin")
	content := testkit.Must(os.ReadFile(program.Path))
	link := filepath.Join(string(s), "plugin")
	if err := os.Symlink(program.Path, link); err != nil {
		t.Skip(err)
	}
	program.Path, program.SHA256 = link, fmt.Sprintf("%X", sha256.Sum256(content))
	host := testkit.Must(Start(t.Context(), program, quick))
	defer host.Close()
	kill := func() { testkit.NoError(t, testkit.Must(os.FindProcess(s.pid())).Kill()) }

	kill()
	testkit.Eventually(t, "a restart", func() bool { return host.Stats().Restarts == 1 })
	testkit.NoError(t, os.Remove(link), os.WriteFile(link, []byte("#!/bin/sh\n"), 0o700))
	kill()
	testkit.Eventually(t, "the new file to be refused", func() bool { return errors.Is(host.Stats().Err, ErrPin) })
}

func TestRestartAsAnotherPluginIsRefused(t *testing.T) {
	host, s := start(t, "plugin", quick)
	s.write("version", "2")
	testkit.NoError(t, testkit.Must(os.FindProcess(s.pid())).Kill())
	testkit.Eventually(t, "a refusal", func() bool { return errors.Is(host.Stats().Err, ErrMismatch) })
	if restarts := host.Stats().Restarts; restarts != 0 {
		t.Errorf("%d restarts", restarts)
	}
}

func TestEnvironmentIsBareAndOutputIsLogged(t *testing.T) {
	t.Setenv("SECRET", "hunter2")
	var log fixture.Log
	options := quick
	options.Logger, options.HangTimeout = log.Logger(), testkit.Patience
	host, s := start(t, "plugin", options)
	testkit.Eventually(t, "the first line in the log", func() bool { return log.Count("ROLE=plugin") == 1 })
	if log.Count("SECRET")+log.Count(" PATH=") > 0 {
		t.Error("the plugin has the host's environment")
	}

	s.write("fault", "panics")
	if _, err := host.Pack(t.Context(), fixture.StateAt(0)); !errors.Is(err, ErrUnavailable) {
		t.Errorf("a crash gave %v", err)
	}
	testkit.Eventually(t, "the crash in the log", func() bool { return log.Count("panic: oh no") > 0 && host.Stats().Restarts == 1 })

	s.write("fault", "chatty")
	testkit.Must(host.Pack(t.Context(), fixture.StateAt(0)))
	testkit.Eventually(t, "later lines in the log", func() bool { return log.Count("a word on stderr") > 0 })
	if log.Count(strings.Repeat("x", 3000)) > 0 {
		t.Error("a long line was not cut")
	}
}

func TestOversizedResultIsDeclined(t *testing.T) {
	host, _ := start(t, "plugin", Options{MaxReply: 1 << 20, Deadline: testkit.Patience, StartTimeout: testkit.Patience})
	large := make([]byte, 60_000*fixture.UnitSize)
	for i := range 60_000 {
		large[i*fixture.UnitSize], large[i*fixture.UnitSize+1] = byte(i), byte(i>>8)
	}
	if _, err := host.Pack(t.Context(), large); !errors.Is(err, ErrDeclined) || !strings.Contains(err.Error(), "MaxReply") {
		t.Error(err)
	}
}

func TestAnyTemporaryFolderWillDo(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a plugin listens on TCP there")
	}
	parent := t.TempDir()
	for _, name := range []string{strings.Repeat("long", 40), "a|b"} {
		dir := filepath.Join(parent, name)
		testkit.NoError(t, os.Mkdir(dir, 0o700))
		t.Setenv("TMPDIR", dir)
		host, _ := start(t, "plugin", Options{Deadline: testkit.Patience, StartTimeout: testkit.Patience})
		_, err := host.Pack(t.Context(), fixture.StateAt(0))
		testkit.NoError(t, err)
	}
}
