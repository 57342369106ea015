// Package waitgroup gives the root module, which builds with Go 1.23, the Go
// method that sync.WaitGroup gained in Go 1.25.
package waitgroup

import "sync"

// Group is a sync.WaitGroup that can start its own goroutines.
type Group struct{ sync.WaitGroup }

// Go runs task on a new goroutine, which Wait then waits for.
func (g *Group) Go(task func()) {
	g.Add(1)
	go func() {
		defer g.Done()
		task()
	}()
}
