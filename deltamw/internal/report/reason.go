// Package report is how the parts of a connection tell what happened: counters,
// events with their reasons, and the errors that package deltamw exports.
package report

// Reason is deltamw.Reason, which documents each value. The two lists have the same order.
type Reason uint8

// The reasons for a full snapshot, a resync or a drop.
const (
	Join Reason = iota + 1
	Restart
	Reset
	MissingBaseline
	PendingAge
	PendingRetries
	Memory
	NotSmaller
	CodecFailed
	Superseded
	Stale
	Duplicate
	OldEpoch
	Gap
	NoSession
	WaitingFull
	QueueFull
	Incomplete
	Refused
	TooLarge
	TooManyStreams
	Checksum
	Malformed
	UnknownKind
)
