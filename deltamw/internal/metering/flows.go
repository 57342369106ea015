package metering

import "github.com/tickdelta/tickdelta/internal/ipcost"

// Flows has a Flow for each [Direction].
type Flows [2]Flow

// Flow is what has gone in one direction. traffic.Flow explains the fields.
type Flow struct {
	Wire, Plain    ipcost.Cost
	Streams, Types map[string]Count
}

// Count describes some of the game's messages. traffic.Count explains the fields.
type Count struct {
	Messages, Bytes uint64
	WireBytes       float64
}

func (f *Flows) add(other Flows) {
	for direction, more := range other {
		sum := &f[direction]
		sum.Wire = addCosts(sum.Wire, more.Wire)
		sum.Plain = addCosts(sum.Plain, more.Plain)
		sum.Streams = addCounts(sum.Streams, more.Streams)
		sum.Types = addCounts(sum.Types, more.Types)
	}
}

func addCosts(a, b ipcost.Cost) ipcost.Cost {
	return ipcost.Cost{Datagrams: a.Datagrams + b.Datagrams, Bytes: a.Bytes + b.Bytes}
}

func (c Count) plus(other Count) Count {
	return Count{c.Messages + other.Messages, c.Bytes + other.Bytes, c.WireBytes + other.WireBytes}
}

func addCounts(sum, more map[string]Count) map[string]Count {
	if sum == nil {
		sum = make(map[string]Count, len(more))
	}
	for name, count := range more {
		sum[name] = sum[name].plus(count)
	}
	return sum
}
