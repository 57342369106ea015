package terms

import (
	"fmt"
	"time"
)

// MessageCost is what a queue spends on a message beside its bytes.
const MessageCost = 128

// Limits is deltamw.Limits, which documents the fields, with all defaults filled in.
type Limits struct {
	Snapshot, Incoming, Streams  int
	PendingRecords, PendingBytes int
	PendingAge                   time.Duration
	PendingRetries               int
	WaitingDeltas, WaitingBytes  int
	WaitingAge                   time.Duration
	QueueBytes                   int
	Errors                       int
	ErrorWindow                  time.Duration
	Memory                       int
	Silence, Stall               time.Duration
}

// RoomForModels returns the memory that the models of one direction may take. Unlike
// baselines they cannot be shed, so they must leave room for a snapshot and its baseline.
func RoomForModels(memory, snapshot int) int { return (memory - 2*snapshot) / 2 }

// DescribeIncoming names the limit on what the peer sends, for an error.
func (l *Limits) DescribeIncoming() string {
	if l.Incoming < l.Snapshot {
		return fmt.Sprintf("Limits.Incoming is %d", l.Incoming)
	}
	return fmt.Sprintf("Limits.Snapshot is %d", l.Snapshot)
}

// FitsQueue reports whether a message of size bytes fits a queue whose messages cost
// queued. An empty queue takes any.
func FitsQueue(queued, size, limit int) bool { return queued == 0 || size+MessageCost <= limit-queued }
