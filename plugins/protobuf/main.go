// Protobuf is the tickdelta plugin for snapshots that are protobuf messages.
//
//	protobuf --proto FILE --message NAME [--import DIR]... [--id FIELD]...
//
// Package pbfields has the encoder, for linking it in.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/tickdelta/tickdelta/internal/printable"
	"github.com/tickdelta/tickdelta/plugins"
	"github.com/tickdelta/tickdelta/plugins/protobuf/pbfields"
)

const usage = "usage: protobuf --proto FILE --message NAME [--import DIR]... [--id FIELD]..."

func main() {
	flags := flag.NewFlagSet("protobuf", flag.ContinueOnError)
	var imports, idFields []string
	file := flags.String("proto", "", "the .proto `file`, or a descriptor set from protoc --include_imports -o")
	name := flags.String("message", "", "the `name` of the snapshot's message, such as game.World")
	flags.Func("import", "a `directory` with imported files, besides that of --proto; may be repeated", appendTo(&imports))
	flags.Func("id", "a `field` that identifies repeated messages, such as tag or meta.serial; may be repeated", appendTo(&idFields))
	// A host reports the last line of a plugin that does not start, so the cause must be in it.
	flags.SetOutput(io.Discard)
	switch err := flags.Parse(os.Args[1:]); {
	case errors.Is(err, flag.ErrHelp):
		fmt.Println(usage)
		flags.SetOutput(os.Stdout)
		flags.PrintDefaults()
		return
	case err != nil:
		exit(2, fmt.Sprintf("%v; %s", err, usage))
	case *file == "" || *name == "" || flags.NArg() > 0:
		exit(2, usage)
	}
	message, err := loadMessage(*file, *name, imports)
	if err != nil {
		exit(1, err)
	}
	encoder, err := pbfields.New(message, idFields...)
	if err != nil {
		exit(1, err)
	}
	plugins.Serve(encoder)
}

func appendTo(list *[]string) func(string) error {
	return func(item string) error {
		*list = append(*list, item)
		return nil
	}
}

func exit(status int, reason any) {
	fmt.Fprintln(os.Stderr, printable.Text(fmt.Sprint(reason)))
	os.Exit(status)
}
