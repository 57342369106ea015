package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tickdelta/tickdelta/cmd/internal/schemadiff"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/printable"
)

type schemaCommand struct {
	Diff schemaDiff `cmd:"" help:"Say whether old clients will still connect, and name what breaks them."`
}

type schemaDiff struct {
	Old string `arg:"" help:"The schema file that the clients were built with."`
	New string `arg:"" help:"The server's new schema file."`
}

func (c *schemaDiff) Run(con console) error {
	old, oldErr := schema.Load(c.Old)
	next, nextErr := schema.Load(c.New)
	if err := errors.Join(printable.Error(oldErr), printable.Error(nextErr)); err != nil {
		return err
	}
	changes := schemadiff.Compare(old, next)
	for _, change := range changes {
		fmt.Fprintln(con.out, change)
	}
	switch {
	case slices.ContainsFunc(changes, func(c schemadiff.Change) bool { return c.Breaks }):
		return errors.New("old clients will not connect")
	case len(changes) == 0:
		fmt.Fprintln(con.out, "The schemas are the same. Old clients will still connect.")
	default:
		fmt.Fprintln(con.out, "Old clients will still connect.")
	}
	return nil
}
