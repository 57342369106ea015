// Command kcpgame shows tickdelta dropped into a shipping kcp-go game. The game
// keeps its read loop, its framing and its port, and gives up one message id.
// The lines that it gained are marked "tickdelta:".
//
// It runs a server and two clients on loopback for three seconds. One client is
// from before the change, and never learns of it.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"sync"

	"github.com/xtaci/kcp-go/v5"
)

func main() {
	if err := run(os.Stdout, 3*tickRate); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer, states int) error {
	listener, err := kcp.ListenWithOptions("127.0.0.1:0", nil, 0, 0)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	var server, clients sync.WaitGroup
	server.Go(func() { serve(ctx, listener) })

	errs := make([]error, 2)
	reports := make([]string, 2)
	for i, play := range []func(*session, drawFunc) error{playOld, playNew} {
		clients.Go(func() {
			s, err := dial(listener.Addr())
			if err != nil {
				errs[i] = err
				return
			}
			defer s.Close()
			drawn := 0
			errs[i] = play(s, func(uint32, []byte) bool {
				drawn++
				return drawn < states
			})
			reports[i] = fmt.Sprintf("%d states in %d bytes", drawn, s.received)
		})
	}
	clients.Wait()
	stop()
	server.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "old client: %s\nnew client: %s\n", reports[0], reports[1])
	return err
}
