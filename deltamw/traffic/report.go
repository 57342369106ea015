package traffic

import "cmp"

// Report is what connections have carried so far. It is the caller's.
type Report struct {
	Sent, Received Flow

	// Unrecorded counts the messages that are missing from the traces, and RecordErr
	// is why the first of them is. Only a [Meter] reports them.
	Unrecorded uint64
	RecordErr  error
}

// Flow is one direction. It includes the transport's acks for the other direction.
type Flow struct {
	// Wire is an estimate of what the network carried, and Plain of what it would
	// have carried without tickdelta.
	Wire, Plain Cost
	// Streams has the messages by their stream's number, and Types by what
	// Config.Type said. Each has at most [MaxNames] keys, and [Other] for the rest.
	Streams, Types map[string]Count
}

// Cost is a number of datagrams, and their bytes from the IPv4 header on.
type Cost struct{ Datagrams, Bytes uint64 }

// Count describes some of the game's messages.
type Count struct {
	// Messages is their number, and Bytes their size as the game has them.
	Messages, Bytes uint64
	// WireBytes is their share of the coded bytes, without the transport's headers.
	WireBytes float64
}

// Ratio returns the IP bytes of both directions as a share of what the game would
// have sent. Above 1, tickdelta costs more than it saves. It is 1 before any traffic.
func (r Report) Ratio() float64 {
	plain := r.Sent.Plain.Bytes + r.Received.Plain.Bytes
	if plain == 0 {
		return 1
	}
	return float64(r.Sent.Wire.Bytes+r.Received.Wire.Bytes) / float64(plain)
}

// Add adds the figures of another Report.
func (r *Report) Add(other Report) {
	r.Sent.add(other.Sent)
	r.Received.add(other.Received)
	r.Unrecorded += other.Unrecorded
	r.RecordErr = cmp.Or(r.RecordErr, other.RecordErr)
}

func (f *Flow) add(other Flow) {
	f.Wire = f.Wire.plus(other.Wire)
	f.Plain = f.Plain.plus(other.Plain)
	f.Streams = addCounts(f.Streams, other.Streams)
	f.Types = addCounts(f.Types, other.Types)
}

func (c Cost) plus(other Cost) Cost {
	return Cost{c.Datagrams + other.Datagrams, c.Bytes + other.Bytes}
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
