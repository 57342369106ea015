package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/plugins"
	"github.com/tickdelta/tickdelta/plugins/internal/fixture"
	"github.com/tickdelta/tickdelta/plugins/plugintest"
	"github.com/tickdelta/tickdelta/plugins/protobuf/pbfields"
)

// Started by a host, the test binary is the plugin.
func TestMain(m *testing.M) {
	if os.Getenv("TICKDELTA_PLUGIN") != "" {
		main()
	}
	m.Run()
}

func program(t testing.TB, args ...string) plugins.Program {
	path, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return plugins.Program{Path: path, Args: args}
}

func TestRecordedMatches(t *testing.T) {
	for name, source := range map[string]string{
		"protobuf-q3-tdm":      "protobuf-q3-tdm",
		"shuffled-ddnet-crowd": "protobuf-ddnet-crowd",
	} {
		t.Run(name, func(t *testing.T) {
			snapshots := plugintest.Load(t, testenv.Data(t, "traces", name+".trace.zst"))[:100]
			plugin := program(t, "--proto", testenv.Data(t, "traces", source+".proto"), "--message", "game.World")
			if r := plugintest.RunProgram(t, plugin, snapshots); r.Declined > 0 || r.Bytes > 0.8*r.LearnedBytes {
				t.Error(r)
			}
		})
	}
}

func protoc(t *testing.T, args ...string) string {
	path := filepath.Join(t.TempDir(), "set")
	command := exec.Command(testenv.Program(t, "protoc"), append(args, "-I", "testdata", "-o", path)...)
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return path
}

func write(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

const importer = "syntax = \"proto3\";\nimport \"legacy.proto\";\nmessage Top { test.Legacy legacy = 1; }\n"

func TestEveryFormOfASchemaGivesTheSamePlugin(t *testing.T) {
	identity := func(path, name string, imports ...string) [2]any {
		message, err := loadMessage(path, name, imports)
		if err != nil {
			t.Fatal(err)
		}
		encoder, err := pbfields.New(message)
		if err != nil {
			t.Fatal(err)
		}
		return [2]any{encoder.Describe().Version, encoder.Describe().Schema.Hash()}
	}
	want := identity("testdata/legacy.proto", "test.Legacy")
	for form, got := range map[string][2]any{
		"short name":     identity("testdata/legacy.proto", "Legacy"),
		"leading dot":    identity("testdata/legacy.proto", ".test.Legacy"),
		"imported":       identity("testdata/world.proto", "Legacy"),
		"BOM and CRLF":   identity(write(t, "my game.PROTO", "\ufeff"+strings.ReplaceAll(importer, "\n", "\r\n")), "Legacy", "testdata"),
		"CR":             identity(write(t, "old.proto", "// A comment.\r"+strings.ReplaceAll(importer, "\n", "\r")), "Legacy", "testdata"),
		"UTF-16":         identity(write(t, "wide.proto", "\xff\xfe"+strings.Join(strings.Split(importer, ""), "\x00")+"\x00"), "Legacy", "testdata"),
		"editions":       identity(write(t, "new.proto", strings.Replace(importer, `syntax = "proto3"`, `edition = "2023"`, 1)), "Legacy", "testdata"),
		"descriptor set": identity(protoc(t, "legacy.proto"), "Legacy"),
	} {
		if got != want {
			t.Errorf("%s: %v, want %v", form, got, want)
		}
	}
}

func TestMistakesAreNamedToTheHost(t *testing.T) {
	for words, args := range map[string][]string{
		"usage: protobuf --proto":                {"--proto", "testdata/world.proto"},
		"absent.proto: no such file":             {"--proto", "absent.proto", "--message", "World"},
		"no message Wrld; it has google.":        {"--proto", "testdata/world.proto", "--message", "Wrld"},
		"test.Legacy.Member, test.Team.Member":   {"--proto", "testdata/world.proto", "--message", "Member"},
		"it has none":                            {"--proto", write(t, "empty.proto", ""), "--message", "World"},
		": bad.proto:1:11: syntax error":         {"--proto", write(t, "bad.proto", "message A }"), "--message", "A"},
		"neither a whole descriptor set":         {"--proto", write(t, "cut.pb", "\x0a\x20\x0a\x07a.proto"), "--message", "A"},
		"legacy.proto: no such file":             {"--proto", write(t, "top.proto", importer), "--message", "Top"},
		"needs protoc's --include_imports":       {"--proto", protoc(t, "-I", filepath.Dir(write(t, "top.proto", importer)), "top.proto"), "--message", "Top"},
		"imported files with --import":           {"--proto", write(t, "top.proto", importer), "--message", "Top"},
		`edition value "2077"`:                   {"--proto", write(t, "new.proto", `edition = "2077"; message A {}`), "--message", "A"},
		`a\nb\x1b.proto: no such file`:           {"--proto", "a\nb\x1b.proto", "--message", "A"},
		`the id "cereal" names no`:               {"--proto", "testdata/world.proto", "--message", "World", "--id", "cereal"},
		"flag provided but not defined: -massag": {"--massage", "World"},
	} {
		_, err := plugins.Start(t.Context(), program(t, args...), plugins.Options{StartTimeout: time.Minute})
		if err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), plugins.ErrNotPlugin.Error()) {
			t.Errorf("%q: got %v, want %q", args, err, words)
		}
	}
}

func TestFallingBackToIndexesIsAWarningInTheHostsLog(t *testing.T) {
	var log fixture.Log
	plugin := program(t, "--proto", "testdata/world.proto", "--message", "World", "--id", "serial")
	testkit.Own(t, testkit.Must(plugins.Start(t.Context(), plugin, plugins.Options{Logger: log.Logger(), StartTimeout: time.Minute})))
	testkit.Eventually(t, "the warning", func() bool { return log.Count("(see --id): test.Vector") == 1 })
	if log.Count("level=WARN") != 1 || log.Count("test.Node") > 0 {
		t.Error(log.String())
	}
}
