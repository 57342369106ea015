package generated

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/generate"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

// workshop is a folder with a copy of testdata, and the code for one schema under the name game.
type workshop struct {
	*testing.T
	dir string
}

func newWorkshop(t *testing.T, s *schema.Schema) workshop {
	testenv.NothingToRace(t)
	w := workshop{t, t.TempDir()}
	testkit.NoError(t, os.CopyFS(w.dir, os.DirFS("testdata")))
	for _, name := range []string{"Game.cs", "game.mts", "game.h"} {
		w.write(name, testkit.Must(generate.LanguageOf(name))(s, "game"))
	}
	return w
}

func (w workshop) write(name string, content []byte) {
	testkit.NoError(w, os.WriteFile(filepath.Join(w.dir, name), content, 0o600))
}

func (w workshop) command(program string, args ...string) *exec.Cmd {
	if !filepath.IsAbs(program) {
		program = testenv.Program(w, program)
	}
	command := exec.CommandContext(testkit.Lifetime(w), program, args...)
	command.Dir = w.dir
	return command
}

func (w workshop) run(program string, args ...string) {
	w.Helper()
	if out, err := w.command(program, args...).CombinedOutput(); err != nil {
		w.Fatalf("%s: %v\n%.4000s", program, err, out)
	}
}

// A game may build with any of these checks, so the generated code must pass them all.
var (
	mcsFlags = []string{"-warnaserror", "-warn:4", "-checked", "-langversion:7.2", "-doc:doc.xml"}
	tscFlags = []string{
		"--strict", "--noUnusedLocals", "--noUnusedParameters", "--noUncheckedIndexedAccess", "--erasableSyntaxOnly", "--isolatedModules",
		"--declaration", "--target", "es2020", "--lib", "es2020", "--module", "nodenext", "--skipLibCheck",
	}
	gccFlags = []string{"-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-pedantic", "-Werror"}
)

// compilers build a program of testdata, whose name they take, and return what runs it.
var compilers = map[string]func(w workshop, name string) *exec.Cmd{
	"C#": func(w workshop, name string) *exec.Cmd {
		w.run("mcs", slices.Concat(mcsFlags, []string{"-out:program.exe", "Game.cs", "Text.cs", name + ".cs"})...)
		return w.command("mono", "program.exe")
	},
	"TypeScript": func(w workshop, name string) *exec.Cmd {
		w.run("tsc", slices.Concat(tscFlags, []string{name + ".mts", "node.d.ts"})...)
		return w.command("node", name+".mjs")
	},
	"C": func(w workshop, name string) *exec.Cmd {
		w.run("g++", slices.Concat(gccFlags, []string{"-std=c++11", "-fsyntax-only", "-x", "c++", "game.h"})...)
		w.run("gcc", slices.Concat(gccFlags, []string{
			"-std=c99", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-o", "program", name + ".c", "-lm",
		})...)
		command := w.command(filepath.Join(w.dir, "program"))
		// Finding leaks needs ptrace, which containers often forbid.
		command.Env = append(os.Environ(), "ASAN_OPTIONS=detect_leaks=0")
		return command
	},
}

func eachLanguage(t *testing.T, s *schema.Schema, test func(w workshop, language string)) {
	for language := range compilers {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			test(newWorkshop(t, s), language)
		})
	}
}

// answers gives a program one line for each question, and returns its lines.
func (w workshop) answers(program *exec.Cmd, questions []string) []string {
	w.Helper()
	var log strings.Builder
	program.Stdin = strings.NewReader(strings.Join(questions, "\n") + "\n")
	program.Stderr = &log
	out, err := program.Output()
	if err != nil {
		w.Fatalf("%v\n%.4000s", err, &log)
	}
	return strings.Split(strings.TrimSuffix(strings.ReplaceAll(string(out), "\r", ""), "\n"), "\n")
}

// clientSources lists the C# client. It opens each file, so that go test's cache notices a change.
func clientSources(t *testing.T) (paths []string) {
	root := testkit.Must(filepath.Abs("../../../clients/csharp/Tickdelta"))
	testkit.NoError(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if filepath.Base(path) == "Samples~" {
			// They need Unity and kcp2k, and are no part of the library.
			return filepath.SkipDir
		}
		if err == nil && filepath.Ext(path) == ".cs" {
			paths = append(paths, path)
			_, err = os.ReadFile(path)
		}
		return err
	}))
	return paths
}
