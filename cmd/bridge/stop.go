package main

import (
	"context"
	"log/slog"
	"os"
	"syscall"
)

type end interface {
	Drain(ctx context.Context)
	Close()
}

// stop acts on the first signal. SIGTERM lets the players finish first; an interrupt or a second signal does not.
func stop(e end, log *slog.Logger, first os.Signal, signals <-chan os.Signal) {
	if first == syscall.SIGTERM {
		ctx, cancel := context.WithCancel(context.Background())
		go func() {
			select {
			case <-signals:
				cancel()
			case <-ctx.Done():
			}
		}()
		e.Drain(ctx)
		cancel()
	}
	e.Close()
	log.Info("stopped")
}
