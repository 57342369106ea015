// Command room serves one match to many clients over kcp2k on loopback. Each
// gets the common scoreboard and a view of its own: what is near its player,
// without the others' ammunition, in a budget of bytes.
//
// It runs the server and 24 clients for three seconds.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"sync"

	"github.com/tickdelta/tickdelta/adapters/kcp"
	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/fields"
)

const (
	scoreStream deltamw.StreamID = 1
	viewStream  deltamw.StreamID = 2
)

// Both ends use one Config. The scoreboard is plain bytes, and takes the default codec.
var config = deltamw.Config{
	StreamCodecs: map[deltamw.StreamID][]codec.Codec{viewStream: {fields.New(gameSchema)}},
}

func main() {
	if err := run(os.Stdout, 24, 3*tickRate); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer, clients, views int) error {
	listener, err := kcp.Listen("127.0.0.1:0", kcp.Config{})
	if err != nil {
		return err
	}
	defer listener.Close()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	served := make(chan error, 1)
	go func() {
		served <- serve(ctx, listener)
		stop()
	}()

	var playing sync.WaitGroup
	reports, errs := make([]report, clients), make([]error, clients)
	for i := range clients {
		playing.Go(func() { reports[i], errs[i] = play(ctx, listener.Addr().String(), views) })
	}
	playing.Wait()
	stop()
	if err := errors.Join(<-served, errors.Join(errs...)); err != nil {
		return err
	}
	for _, r := range reports {
		if _, err := fmt.Fprintf(out, "sees %3d entities and the ammunition of %d, in %3d bytes a tick; %s\n", r.entities, r.ammoShown, r.bytesPerTick, r.score); err != nil {
			return err
		}
	}
	return nil
}
