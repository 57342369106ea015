package bridge

import (
	"bytes"
	"sync"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/game"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
	"github.com/tickdelta/tickdelta/deltamw"
)

// packed is a message of the game that is ready for the link.
type packed struct {
	deltamw.Message
	// headerSize is how many of its bytes the tunnel has put before the game's.
	headerSize int
}

// outflow packs a game's messages, and passes on together those that come together.
type outflow struct {
	// submit takes a burst, which it must not keep. It may wait.
	submit func([]packed)
	born   time.Time

	// gathering guards gatherer alone, so that interrupt never waits for submit.
	gathering sync.Mutex
	gatherer  tunnel.Gatherer

	mu     sync.Mutex
	packer *tunnel.Packer
	burst  []packed
	timer  *time.Timer
}

func newOutflow(packer *tunnel.Packer, submit func([]packed)) *outflow {
	o := &outflow{submit: submit, born: time.Now(), packer: packer}
	o.timer = time.AfterFunc(time.Hour, o.flush)
	o.timer.Stop()
	return o
}

func (o *outflow) add(m game.Message) {
	o.gathering.Lock()
	now := time.Since(o.born)
	until, wait := o.gatherer.Add(now, len(m.Data))
	o.gathering.Unlock()

	o.mu.Lock()
	defer o.mu.Unlock()
	pack := o.packer.Pack
	if m.Piece {
		pack = o.packer.PackPiece
	}
	out := pack(m.Message)
	if wait {
		out.Bytes = bytes.Clone(out.Bytes)
	}
	o.burst = append(o.burst, packed{Message: out, headerSize: len(out.Bytes) - len(m.Data)})
	if !wait {
		o.submitBurst()
	} else if len(o.burst) == 1 {
		o.timer.Reset(until - now)
	}
}

// interrupt is [tunnel.Gatherer.Interrupt].
func (o *outflow) interrupt() {
	o.gathering.Lock()
	defer o.gathering.Unlock()
	o.gatherer.Interrupt()
}

// flush returns once every message so far has been submitted.
func (o *outflow) flush() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.submitBurst()
}

func (o *outflow) submitBurst() {
	if len(o.burst) == 0 {
		return
	}
	o.timer.Stop()
	o.submit(o.burst)
	clear(o.burst)
	o.burst = o.burst[:0]
}
