// Command figures turns the output of tickdelta compare --json into the headline table of
// docs/reference/benchmarks.md, which it prints, and into the README's chart. scripts/benchmarks.sh runs it.
//
//	figures CHART.svg [TITLE WAY FILE.json]...
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
)

func main() {
	log.SetFlags(0)
	if err := run(os.Args[1:], os.Stdout); err != nil {
		log.Fatal("figures: ", err)
	}
}

func run(args []string, out io.Writer) error {
	if len(args) < 4 || len(args)%3 != 1 {
		return errors.New("usage: figures CHART.svg [TITLE WAY FILE.json]")
	}
	var all []summary
	for group := range slices.Chunk(args[1:], 3) {
		reports, err := os.ReadFile(group[2])
		if err != nil {
			return err
		}
		s, err := summarise(group[0], group[1], reports)
		if err != nil {
			return fmt.Errorf("%s: %w", group[2], err)
		}
		all = append(all, s)
	}
	if _, err := io.WriteString(out, table(all)); err != nil {
		return err
	}
	return os.WriteFile(args[0], []byte(chart(all)), 0o644)
}
