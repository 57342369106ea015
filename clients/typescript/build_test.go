// Package typescript tests the npm package in this folder, against the Go server.
package typescript

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

const (
	root = "../.."
	tsc  = "node_modules/typescript/bin/tsc"
	// patience is for one program, on a busy machine.
	patience = 3 * time.Minute
)

// scratch holds a copy of the sources, so that the tests leave the checkout alone and Go's test cache sees each file.
var scratch string

func TestMain(m *testing.M) {
	scratch = testkit.Must(os.MkdirTemp("", "tickdelta-typescript"))
	defer os.RemoveAll(scratch)
	m.Run()
}

func inPackage(name string) string { return filepath.Join(scratch, "clients", "typescript", name) }

func copySources() error {
	var errs []error
	for _, folder := range []string{"clients/c/include", "clients/c/src", "clients/typescript/native", "clients/typescript/src", "clients/typescript/test", "examples/web/page"} {
		errs = append(errs, os.CopyFS(filepath.Join(scratch, folder), os.DirFS(filepath.Join(root, folder))))
	}
	for _, name := range []string{"LICENSE", "README.md", "build.js", "package.json", "tsconfig.json"} {
		content, err := os.ReadFile(name)
		errs = append(errs, err, os.WriteFile(inPackage(name), content, 0o600))
	}
	return errors.Join(append(errs, os.Symlink(testkit.Must(filepath.Abs("node_modules")), inPackage("node_modules")))...)
}

var buildOnce = sync.OnceValue(func() error {
	if err := copySources(); err != nil {
		return err
	}
	_, err := execute(inPackage("."), "node", "build.js", "package", "example", "test")
	if err != nil {
		return err
	}
	return generateSchemas()
})

// build compiles the package, the example's page and the scripts of the tests, which also checks their types.
func build(tb testing.TB) {
	tb.Helper()
	if testenv.Race {
		tb.Skip("the code under test is not Go, so it runs without the race detector only")
	}
	for _, program := range []string{"node", "npm", "clang", "wasm-ld"} {
		testenv.Program(tb, program)
	}
	if _, err := os.Stat("node_modules"); err != nil {
		testenv.Missing(tb, "npm ci has not been run in clients/typescript")
	}
	testkit.NoError(tb, buildOnce())
}

func command(ctx context.Context, folder, program string, args ...string) *exec.Cmd {
	c := exec.CommandContext(ctx, program, args...)
	c.Dir = folder
	c.Env = append(c.Environ(), "SCHEMAS="+schemaFolder())
	c.WaitDelay = time.Second
	return c
}

// execute returns a program's standard output. An error has all that it has printed.
func execute(folder, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	out, err := command(ctx, folder, program, args...).Output()
	if exit, ok := testkit.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s %v: %w\n%s%s", program, args, err, out, exit.Stderr)
	}
	return string(out), err
}

func run(tb testing.TB, folder, program string, args ...string) string {
	tb.Helper()
	out, err := execute(folder, program, args...)
	testkit.NoError(tb, err)
	return out
}

func scriptPath(name string) string { return inPackage("test/dist/" + name + ".js") }

// script runs one of the folder test.
func script(tb testing.TB, name string, args ...string) string {
	tb.Helper()
	return run(tb, ".", "node", append([]string{scriptPath(name)}, args...)...)
}

func TestUnits(t *testing.T) {
	t.Parallel()
	build(t)
	script(t, "units")
}

func TestRedialsBackOff(t *testing.T) {
	t.Parallel()
	build(t)
	script(t, "redial")
}
