// Command entities shows a game whose state is tagged structs, with an area of
// interest and a field that only its owner sees.
//
// Three players walk along a row of coins for two seconds, over links in memory
// that lose 5% of packets. Then each client says what it sees.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

const (
	tickTime = time.Second / 60
	lastTick = 120
)

func main() {
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer) error {
	p, err := newProtocol()
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	game := newServer(p)
	players := []Player{{Name: "Ada", At: Point{X: -150}}, {Name: "Bo", At: Point{X: 100}}, {Name: "Cy", At: Point{X: 200, Y: 90}}}
	scenes, errs := make([]scene, len(players)), make([]error, len(players))
	var clients sync.WaitGroup
	for i, player := range players {
		near, far, err := connect(p.config, uint64(i))
		if err != nil {
			return err
		}
		defer near.Close()
		defer far.Close()
		if err := game.join(near, player); err != nil {
			return err
		}
		clients.Go(func() { scenes[i], errs[i] = watch(ctx, p, far, lastTick) })
	}

	for tick := range uint32(lastTick) {
		time.Sleep(tickTime)
		game.step()
		if err := game.publish(tick + 1); err != nil {
			return err
		}
	}
	clients.Wait()
	for i, shown := range scenes {
		fmt.Fprintf(out, "%s sees %d coins and:\n", players[i].Name, len(shown.coins))
		for _, id := range slices.Sorted(maps.Keys(shown.players)) {
			fmt.Fprintf(out, "  %+v\n", shown.players[id])
		}
	}
	return errors.Join(errs...)
}

// connect stands in for a listener and a dial.
func connect(config deltamw.Config, seed uint64) (near, far *deltamw.Conn, err error) {
	a, b, err := netsim.NewPipe(transport.Limits{Unreliable: 1200}, netsim.Config{Seed: seed, Loss: 0.05, Delay: 30 * time.Millisecond})
	if err != nil {
		return nil, nil, err
	}
	if near, err = deltamw.Wrap(a, config); err != nil {
		return nil, nil, errors.Join(err, a.Close(), b.Close())
	}
	if far, err = deltamw.Wrap(b, config); err != nil {
		return nil, nil, errors.Join(err, near.Close(), b.Close())
	}
	return near, far, nil
}
