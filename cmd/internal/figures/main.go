// Command figures turns the output of tickdelta compare --json into the headline table of
// docs/reference/benchmarks.md, which it prints, and into the README's chart. scripts/benchmarks.sh runs it.
//
//	figures CHART.svg [TITLE WAY FILE.json]...
//
// Its other form measures the bridge, and prints the same kind of JSON with a way called "bridge".
// A recording is a packet capture, or DOWN,UP for the two traces of a game on UDP.
//
//	figures bridge RECORDING...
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
	if len(args) > 1 && args[0] == "bridge" {
		return measureBridge(args[1:], out)
	}
	if len(args) < 4 || len(args)%3 != 1 {
		return errors.New("usage: figures CHART.svg [TITLE WAY FILE.json]..., or figures bridge RECORDING")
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
