// Protobuf is the tickdelta plugin for snapshots that are protobuf messages.
//
//	protobuf --proto FILE --message NAME [--import DIR]... [--id FIELD]...
//
// Package pbfields has the encoder, for linking it in.
package main

import (
	"flag"
	"fmt"
	"os"

	"github.com/tickdelta/tickdelta/plugins"
	"github.com/tickdelta/tickdelta/plugins/protobuf/pbfields"
)

func main() {
	var imports, idFields []string
	file := flag.String("proto", "", "the .proto `file`, or a descriptor set from protoc --include_imports -o")
	name := flag.String("message", "", "the `name` of the snapshot's message, such as game.World")
	flag.Func("import", "a `directory` with imported files, besides that of --proto; may be repeated", appendTo(&imports))
	flag.Func("id", "a `field` that identifies repeated messages, besides id and the like; may be repeated", appendTo(&idFields))
	flag.Parse()
	if *file == "" || *name == "" || flag.NArg() > 0 {
		exit(2, "usage: protobuf --proto FILE --message NAME [--import DIR]... [--id FIELD]...")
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
	fmt.Fprintln(os.Stderr, reason)
	os.Exit(status)
}
