// Package gostructs finds the schema of structs in a game's source code.
//
// It compiles their package with one more file, which calls schema.FromStructs.
// So the result is what the game itself gets, under the release that the game
// requires. That file exists only in the go command's overlay.
package gostructs

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/tickdelta/tickdelta/internal/printable"
)

const (
	// The go command takes files in the order of their names, so this one's init
	// ends the program before any of the package's own runs.
	hookFile = "0000tickdelta.go"
	// The result goes to a file, because a package may print while it is initialised.
	hookSource = `package %s

import (
	tickdeltaOS "os"

	tickdeltaSchema "github.com/tickdelta/tickdelta/deltamw/schema"
)

func init() {
	tickdeltaResult, tickdeltaErr := tickdeltaSchema.FromStructs(
%s	)
	if tickdeltaErr == nil {
		tickdeltaErr = tickdeltaOS.WriteFile(%q, tickdeltaResult.Marshal(), 0o600)
	}
	if tickdeltaErr != nil {
		tickdeltaOS.Stderr.WriteString(tickdeltaErr.Error())
		tickdeltaOS.Exit(1)
	}
	tickdeltaOS.Exit(0)
}
`
	// The program lies below the package, from where it may import an internal one.
	programDir    = "tickdelta-generate"
	programSource = "package main\n\nimport _ %q\n\nfunc main() {}\n"
)

// CheckNames refuses what cannot be the name of a type.
func CheckNames(names []string) error {
	for _, name := range names {
		if !token.IsIdentifier(name) {
			return fmt.Errorf("%q is not the name of a type; for one of another package, or a generic one, declare an alias", name)
		}
	}
	return nil
}

// SchemaFile returns the schema of the named structs of the package in dir, as a file.
func SchemaFile(ctx context.Context, dir string, names []string) ([]byte, error) {
	if err := CheckNames(names); err != nil {
		return nil, err
	}
	pkg, err := find(ctx, dir)
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "tickdelta")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)

	result := filepath.Join(scratch, "schema.toml")
	sources, target := pkg.additions(names, result)
	overlay, err := writeOverlay(scratch, sources)
	if err != nil {
		return nil, err
	}
	program := filepath.Join(scratch, "program.exe")
	if _, err := run(ctx, pkg.Dir, "go", "build", "-buildvcs=false", "-overlay", overlay, "-o", program, target); err != nil {
		return nil, fmt.Errorf("compile %s: %w", pkg.ImportPath, err)
	}
	if _, err := run(ctx, pkg.Dir, program); err != nil {
		return nil, fmt.Errorf("%s: %w", pkg.ImportPath, err)
	}
	file, err := os.ReadFile(result)
	if err != nil {
		return nil, fmt.Errorf("%s exited while it was being initialised", pkg.ImportPath)
	}
	return file, nil
}

type goPackage struct{ Dir, Name, ImportPath string }

func find(ctx context.Context, dir string) (pkg goPackage, err error) {
	listing, err := run(ctx, dir, "go", "list", "-find", "-json=Dir,Name,ImportPath", ".")
	if err != nil {
		return pkg, fmt.Errorf("find the Go package in %s: %w", dir, err)
	}
	err = json.Unmarshal(listing, &pkg)
	return pkg, err
}

// additions returns the files to add, by path, and the package to build.
func (p goPackage) additions(names []string, result string) (sources map[string]string, target string) {
	var arguments strings.Builder
	for _, name := range names {
		// The compiler then blames the flag for a name that it does not know.
		fmt.Fprintf(&arguments, "//line --structs:1\n(*%s)(nil),\n", name)
	}
	sources = map[string]string{filepath.Join(p.Dir, hookFile): fmt.Sprintf(hookSource, p.Name, &arguments, result)}
	if p.Name == "main" {
		return sources, "."
	}
	sources[filepath.Join(p.Dir, programDir, "main.go")] = fmt.Sprintf(programSource, p.ImportPath)
	return sources, "./" + programDir
}

func writeOverlay(scratch string, sources map[string]string) (path string, err error) {
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for pretended, source := range sources {
		actual := filepath.Join(scratch, filepath.Base(pretended))
		overlay.Replace[pretended] = actual
		if err := os.WriteFile(actual, []byte(source), 0o600); err != nil {
			return "", err
		}
	}
	content, err := json.Marshal(overlay)
	if err != nil {
		return "", err
	}
	path = filepath.Join(scratch, "overlay.json")
	return path, os.WriteFile(path, content, 0o600)
}

// run returns a program's output, or its complaint as the error.
func run(ctx context.Context, dir, program string, args ...string) ([]byte, error) {
	command := exec.CommandContext(ctx, program, args...)
	command.Dir = dir
	// What is built must run here, also while the game is built for another system.
	command.Env = append(command.Environ(), "GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH)
	var log bytes.Buffer
	command.Stderr = &log
	out, err := command.Output()
	if err != nil && log.Len() > 0 {
		err = errors.New(printable.Lines(strings.TrimSpace(log.String())))
	}
	return out, err
}
