// Judge runs a client's player on each vector of a folder, and says which ones it passes.
//
//	go run ./deltamw/internal/vectors/judge conformance/v2 PLAYER [ARGUMENT...]
//
// conformance/README.md says what a player does.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/vectors"
)

// patience is for one vector, which takes a player well under a second.
const patience = time.Minute

func main() {
	if err := run(os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "judge:", err)
		os.Exit(1)
	}
}

func run(args []string, out io.Writer) error {
	if len(args) < 2 {
		return errors.New("usage: judge FOLDER PLAYER [ARGUMENT...]")
	}
	paths, err := vectors.Paths(args[0])
	if err != nil {
		return err
	}
	var passed, skipped, failed int
	for _, path := range paths {
		switch err := judge(path, args[1], args[2:]); {
		case err == nil:
			passed++
		case errors.Is(err, vectors.ErrSkipped):
			skipped++
			fmt.Fprintln(out, "skip", path)
		default:
			failed++
			fmt.Fprintln(out, "FAIL", err)
		}
	}
	fmt.Fprintf(out, "%d passed, %d skipped, %d failed\n", passed, skipped, failed)
	if failed > 0 || passed == 0 {
		return errors.New("the client does not conform")
	}
	return nil
}

func judge(path, player string, args []string) error {
	v, err := vectors.Load(path)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	command := exec.CommandContext(ctx, player, slices.Concat(args, []string{path})...)
	command.Stderr = os.Stderr
	command.WaitDelay = time.Second
	transcript, err := command.Output()
	if err != nil {
		return fmt.Errorf("%s: running the player: %w", path, err)
	}
	return vectors.Judge(v, string(transcript))
}
