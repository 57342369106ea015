package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/cli"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/generate"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

const doorSchema = "[[type]]\nname = 'door'\nfields = [\n{ name = 'angle', kind = 'float32' },\n]\n"

func doorWith(old, replacement string) string {
	return strings.Replace(doorSchema, old, replacement, 1)
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in %.600s", part, text)
		}
	}
}

func contentOf(path string) string { return string(testkit.Must(os.ReadFile(path))) }

func TestGenerateWritesEachFileInItsLanguage(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "doors.toml", doorSchema)
	invoke(t, cli.ExitOK, "generate", "doors.toml", "Assets/Net/Arena.g.cs", "Schema.cs", "arena.ts", "arena.h")
	wantText(t, contentOf("Assets/Net/Arena.g.cs"), "namespace Arena\n", "public float Angle;")
	wantText(t, contentOf("Schema.cs"), "namespace Game\n")
	wantText(t, contentOf("arena.ts"), "export interface Door {")
	wantText(t, contentOf("arena.h"), "struct arena_door {")

	invoke(t, cli.ExitOK, "generate", "doors.toml", "Schema.cs", "arena.h", "--name", "Studio.Net")
	wantText(t, contentOf("Schema.cs"), "namespace Studio.Net\n")
	wantText(t, contentOf("arena.h"), "struct studio_net_door {")
}

func TestGenerateCheckFailsOnlyForStaleFilesAndWritesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "doors.toml", doorSchema)
	invoke(t, cli.ExitOK, "generate", "doors.toml", "a.cs")
	_, log := invoke(t, cli.ExitFailed, "generate", "--check", "doors.toml", "a.cs", "a.h")
	wantText(t, log, "stale: a.h;")

	// This is how the file comes out of a checkout on Windows.
	saved := "\ufeff" + strings.ReplaceAll(contentOf("a.cs"), "\n", "\r\n")
	writeFile(t, "a.cs", saved)
	invoke(t, cli.ExitOK, "generate", "--check", "doors.toml", "a.cs")

	// The hash does not see this change.
	writeFile(t, "doors.toml", doorWith("' }", "', interpolate = 'none' }"))
	_, log = invoke(t, cli.ExitFailed, "generate", "--check", "doors.toml", "a.cs", "a.h")
	wantText(t, log, "stale: a.cs, a.h;")
	if files := testkit.Must(os.ReadDir(".")); len(files) != 2 || contentOf("a.cs") != saved {
		t.Errorf("--check changed something: %v", files)
	}
}

// A new time on the file would make an engine compile the game again.
func TestGenerateLeavesACurrentFileAlone(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "doors.toml", doorSchema)
	invoke(t, cli.ExitOK, "generate", "doors.toml", "a.cs")
	written := time.Unix(1e9, 0)
	testkit.NoError(t, os.Chtimes("a.cs", written, written))
	invoke(t, cli.ExitOK, "generate", "doors.toml", "a.cs")
	if modified := testkit.Must(os.Stat("a.cs")).ModTime(); !modified.Equal(written) {
		t.Errorf("the file was written again at %v", modified)
	}
}

func TestGenerateNamesWhatIsWrongAndWritesNothing(t *testing.T) {
	server := testkit.Must(filepath.Abs("testdata/server"))
	t.Chdir(t.TempDir())
	writeFile(t, "doors.toml", doorSchema)
	writeFile(t, "pasted.toml", doorWith("name = 'door'", "name\u00a0= 'door'"))
	writeFile(t, "Mine.cs", "class Mine { }")
	testkit.NoError(t, os.Mkdir("folder.h", 0o700))
	for _, c := range []struct {
		code        int
		line, cause string
	}{
		{cli.ExitUsage, "doors.toml", "name a file to write"},
		{cli.ExitUsage, "a.cs doors.toml", "schema file first"},
		{cli.ExitUsage, "doors.toml a.java", ".cs for C#"},
		{cli.ExitUsage, "doors.toml a.cs --package .", "--structs"},
		{cli.ExitUsage, "new.toml --structs state.Player", "alias"},
		{cli.ExitFailed, "absent.toml a.cs", "absent.toml"},
		{cli.ExitFailed, "\x1b[2J.toml a.cs", `\x1b[2J.toml`},
		{cli.ExitFailed, "pasted.toml a.cs", "no-break space"},
		{cli.ExitFailed, "doors.toml a.cs Mine.cs", "Mine.cs was not written by tickdelta generate"},
		{cli.ExitFailed, "doors.toml a.cs folder.h", "folder.h is not a file"},
		{cli.ExitFailed, "new.toml --structs Player", "find the Go package"},
		{cli.ExitFailed, "doors.toml --structs coin --package SERVER", "doors.toml was not written by tickdelta generate"},
		{cli.ExitFailed, "new.toml --structs Coin --package SERVER", "undefined: Coin"},
		{cli.ExitFailed, "new.toml --structs socket --package SERVER", "socket, field Inbox"},
	} {
		args := strings.Fields("generate " + c.line)
		args[len(args)-1] = strings.Replace(args[len(args)-1], "SERVER", server, 1)
		_, log := invoke(t, c.code, args...)
		wantText(t, log, c.cause)
	}
	if files := testkit.Must(os.ReadDir(".")); len(files) != 4 || contentOf("doors.toml") != doorSchema {
		t.Errorf("a failure changed something: %v", files)
	}
}

// go generate runs the command in the package's folder, with the target's GOOS.
func TestGenerateTakesTheSchemaFromGoStructs(t *testing.T) {
	type (
		Stack struct {
			Item  string
			Count uint8
		}
		Player struct {
			Yaw float32 `delta:"yaw,interpolate=angle,turn=360"`
			Bag []Stack
		}
		coin struct{ Value uint8 }
	)
	t.Setenv("GOOS", "plan9")
	for _, c := range []struct {
		dir, names string
		structs    []any
	}{
		{"testdata/server", "Player,coin", []any{Player{}, coin{}}},
		{"testdata/server/internal/state", "Player", []any{Player{}}},
	} {
		t.Run(c.dir, func(t *testing.T) {
			t.Chdir(c.dir)
			out := t.TempDir()
			file, code := filepath.Join(out, "game.toml"), filepath.Join(out, "game.ts")
			invoke(t, cli.ExitOK, "generate", "--structs", c.names, file, code)
			want := testkit.Must(schema.FromStructs(c.structs...))
			if got := testkit.Must(schema.Load(file)); !bytes.Equal(got.Marshal(), want.Marshal()) {
				t.Errorf("got\n%s\nwant\n%s", got.Marshal(), want.Marshal())
			}
			if contentOf(code) != string(generate.TypeScript(want, "game")) {
				t.Error("the code is not that of the structs")
			}
		})
	}
}

func TestSchemaDiffFailsOnlyIfOldClientsBreak(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "old.toml", doorSchema)
	writeFile(t, "longer.toml", doorWith("},\n", "},\n{ name = 'locked', kind = 'bool' },\n"))
	writeFile(t, "wider.toml", doorWith("32", "64"))

	out, _ := invoke(t, cli.ExitOK, "schema", "diff", "old.toml", "old.toml")
	wantText(t, out, "the same")
	out, _ = invoke(t, cli.ExitOK, "schema", "diff", "old.toml", "longer.toml")
	wantText(t, out, "ok      door.locked: appended", "will still connect")
	out, log := invoke(t, cli.ExitFailed, "schema", "diff", "old.toml", "wider.toml")
	wantText(t, out, "BREAKS  door.angle: kind changed from float32 to float64\n")
	wantText(t, log, "will not connect")
	_, log = invoke(t, cli.ExitFailed, "schema", "diff", "absent.toml", "gone.toml")
	wantText(t, log, "absent.toml", "gone.toml")
}
