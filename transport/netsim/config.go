// Package netsim is a bad network that repeats from a seed.
//
// A [Link] is one direction of it on virtual time. A [UDPRelay] or a [TCPRelay]
// puts it between real sockets on loopback, and [NewPipe] between two
// transport channels in memory.
package netsim

import (
	"errors"
	"fmt"
	"time"
)

// Config describes one direction of a network. The zero value is a perfect one.
type Config struct {
	// Seed decides every random event.
	Seed uint64
	// Loss is the share of messages lost, from 0 to 1. 1 is an outage.
	Loss float64
	// Burst is the mean length of a run of losses. The share lost stays Loss.
	// Up to 1, losses are independent.
	Burst float64
	// Delay is the one-way delay: half of a round trip.
	Delay time.Duration
	// Jitter adds between zero and this much delay. It keeps the order.
	Jitter time.Duration
	// Reorder is the share of messages held back so that later ones pass them.
	Reorder float64
	// ReorderDelay is the longest that a message is held back. Zero means 50 ms,
	// three ticks at 60 Hz.
	ReorderDelay time.Duration
	// Duplicate is the share of messages that arrive twice. The copy is held
	// back like a reordered message.
	Duplicate float64
	// Corrupt is the share of messages that arrive with one bit flipped.
	Corrupt float64
	// Rate is the capacity in bytes per second. Zero means no limit.
	Rate int
	// Queue is how many bytes may wait for Rate; more are dropped. An empty
	// queue takes any message. Zero means 100 ms at Rate.
	Queue int
	// Outages are the times when everything sent is lost.
	Outages []Outage
}

// Outage is a span of time, counted from the first message sent on a link.
type Outage struct {
	Start, Length time.Duration
}

const defaultReorderDelay = 50 * time.Millisecond

func (c Config) validate() error {
	var errs []error
	share := func(name string, value float64) {
		if !(value >= 0 && value <= 1) {
			errs = append(errs, fmt.Errorf("netsim: %s is %v, want 0 to 1", name, value))
		}
	}
	amount := func(name string, ok bool) {
		if !ok {
			errs = append(errs, fmt.Errorf("netsim: %s is negative", name))
		}
	}
	share("Loss", c.Loss)
	share("Reorder", c.Reorder)
	share("Duplicate", c.Duplicate)
	share("Corrupt", c.Corrupt)
	amount("Burst", c.Burst >= 0)
	amount("Delay", c.Delay >= 0)
	amount("Jitter", c.Jitter >= 0)
	amount("ReorderDelay", c.ReorderDelay >= 0)
	amount("Rate", c.Rate >= 0)
	amount("Queue", c.Queue >= 0)
	for _, o := range c.Outages {
		amount("an outage's Start or Length", o.Start >= 0 && o.Length >= 0)
	}
	if c.Burst > 1 && c.Loss < 1 && c.Loss > c.Burst/(c.Burst+1) {
		errs = append(errs, fmt.Errorf("netsim: runs of %v losses cannot add up to a Loss of %v", c.Burst, c.Loss))
	}
	return errors.Join(errs...)
}

// Stats counts what happened in one direction. Once all has arrived,
// Delivered = Sent - Lost - Overflowed + Duplicated.
type Stats struct {
	// Sent and SentBytes count what was offered, before any fault.
	Sent, SentBytes uint64
	// Delivered and DeliveredBytes count what came out.
	Delivered, DeliveredBytes uint64
	// Lost counts the victims of Loss and Outages.
	Lost uint64
	// Overflowed counts messages that met a full queue.
	Overflowed uint64
	// Reordered, Duplicated and Corrupted count the faults of those names.
	Reordered, Duplicated, Corrupted uint64
}

func (s *Stats) add(o Stats) {
	s.Sent += o.Sent
	s.SentBytes += o.SentBytes
	s.Delivered += o.Delivered
	s.DeliveredBytes += o.DeliveredBytes
	s.Lost += o.Lost
	s.Overflowed += o.Overflowed
	s.Reordered += o.Reordered
	s.Duplicated += o.Duplicated
	s.Corrupted += o.Corrupted
}
