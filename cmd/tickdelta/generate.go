package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/tickdelta/tickdelta/cmd/internal/cli"
	"github.com/tickdelta/tickdelta/cmd/internal/gostructs"
	"github.com/tickdelta/tickdelta/cmd/internal/wholefile"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/generate"
	"github.com/tickdelta/tickdelta/internal/printable"
	"github.com/tickdelta/tickdelta/internal/textfile"
)

// maxGenerated is far more than the code of the largest schema.
const maxGenerated = 256 << 20

type generateCommand struct {
	Schema  string   `arg:"" help:"The schema file. With --structs it is written, and otherwise read."`
	Outputs []string `arg:"" optional:"" name:"output" help:"The files to write: .cs for C#, .ts for TypeScript, .h for C."`

	Structs []string `placeholder:"TYPE" help:"Take the schema from these Go structs, in the order that schema.FromStructs gets them."`
	Package string   `placeholder:"DIR" help:"The folder of the Go package that declares the structs (default: this one)."`
	Name    string   `help:"The namespace in C#, and the prefix in C (default: each file's name)."`
	Check   bool     `help:"Write nothing, and fail if a file is missing or stale."`
}

func (*generateCommand) AfterApply(flags *kong.Context) error { return cli.RefuseRepeats(flags) }

func (c *generateCommand) Validate() error {
	switch {
	case c.Schema == "":
		return errors.New("name the schema file")
	case len(c.Structs) == 0 && len(c.Outputs) == 0:
		return errors.New("name a file to write, which ends in .cs, .ts or .h")
	case len(c.Structs) == 0 && c.Package != "":
		return errors.New("--package needs --structs")
	}
	if _, err := generate.LanguageOf(c.Schema); err == nil {
		return fmt.Errorf("name the schema file first, and %q after it", c.Schema)
	}
	for _, path := range c.Outputs {
		if _, err := generate.LanguageOf(path); err != nil {
			return err
		}
	}
	return gostructs.CheckNames(c.Structs)
}

func (c *generateCommand) Run(ctx context.Context) error {
	files, err := c.files(ctx)
	if err != nil {
		return err
	}
	// Every file is looked at before any is written.
	var stale []generatedFile
	for _, file := range files {
		current, err := file.isCurrent()
		if err != nil {
			return printable.Error(err)
		}
		if !current {
			stale = append(stale, file)
		}
	}
	if c.Check {
		return staleError(stale)
	}
	for _, file := range stale {
		if err := file.write(ctx); err != nil {
			return printable.Error(err)
		}
	}
	return nil
}

func (c *generateCommand) files(ctx context.Context) ([]generatedFile, error) {
	s, files, err := c.schema(ctx)
	if err != nil {
		return nil, err
	}
	for _, path := range c.Outputs {
		language, err := generate.LanguageOf(path)
		if err != nil {
			return nil, err
		}
		files = append(files, generatedFile{path, language(s, c.nameFor(path))})
	}
	return files, nil
}

// schema also returns the schema file, if that is to be written.
func (c *generateCommand) schema(ctx context.Context) (*schema.Schema, []generatedFile, error) {
	if len(c.Structs) == 0 {
		s, err := schema.Load(c.Schema)
		return s, nil, printable.Error(err)
	}
	text, err := gostructs.SchemaFile(ctx, filepath.Clean(c.Package), c.Structs)
	if err != nil {
		return nil, nil, err
	}
	s, err := schema.Parse(text)
	if err != nil {
		return nil, nil, fmt.Errorf("the game's release of tickdelta may be newer than this program: %w", printable.Error(err))
	}
	return s, []generatedFile{{c.Schema, append([]byte("# "+generate.Mark+"\n\n"), text...)}}, nil
}

func (c *generateCommand) nameFor(path string) string {
	if c.Name != "" {
		return c.Name
	}
	stem, _, _ := strings.Cut(filepath.Base(path), ".")
	// In C#, a namespace Schema would hide the client's class of that name.
	if strings.EqualFold(stem, "schema") {
		return "game"
	}
	return stem
}

func staleError(stale []generatedFile) error {
	if len(stale) == 0 {
		return nil
	}
	var paths []string
	for _, file := range stale {
		paths = append(paths, printable.Text(file.path))
	}
	return fmt.Errorf("missing or stale: %s; run the command again without --check", strings.Join(paths, ", "))
}

type generatedFile struct {
	path    string
	content []byte
}

// isCurrent gives an error for a file that somebody wrote, which must not be replaced.
func (f generatedFile) isCurrent() (bool, error) {
	info, err := os.Stat(f.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, err
	case !info.Mode().IsRegular():
		return false, fmt.Errorf("%s is not a file", f.path)
	}
	// On Windows, Git changes the line ends and editors add a byte-order mark.
	old, err := textfile.Read(f.path, maxGenerated)
	if err != nil {
		return false, err
	}
	if len(old) > 0 && !bytes.Contains(old, []byte(generate.Mark)) {
		return false, fmt.Errorf("%s was not written by tickdelta generate; remove it, or name another file", f.path)
	}
	return bytes.Equal(old, f.content), nil
}

func (f generatedFile) write(ctx context.Context) error {
	if err := os.MkdirAll(filepath.Dir(f.path), 0o777); err != nil {
		return err
	}
	return wholefile.Write(ctx, f.path, f.content)
}
