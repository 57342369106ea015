package deltamw

import (
	"context"
	"fmt"
	"log/slog"
)

// Reason says why a snapshot was sent in full, a stream resynced or something
// was dropped. Later releases may add reasons.
type Reason uint8

// Reasons for a resync, and for the full snapshots that follow it.
const (
	// ReasonJoin opens a stream.
	ReasonJoin Reason = iota + 1
	// ReasonRestart opens a stream again for a peer that lost its state.
	ReasonRestart
	// ReasonReset is the game's call to Reset.
	ReasonReset
	// ReasonMissingBaseline means that the receiver lacked a delta's baseline. It is a reason for a drop too.
	ReasonMissingBaseline
	// ReasonPendingAge means that Limits.PendingAge was passed. It is a reason for a drop too.
	ReasonPendingAge
	// ReasonPendingRetries means that Limits.PendingRetries was passed.
	ReasonPendingRetries
	// ReasonMemory means that Limits.Memory was reached. It is a reason for a drop too.
	ReasonMemory
)

// Reasons for a full snapshot that opens no epoch.
const (
	// ReasonNotSmaller means that a delta would not have been smaller than the state.
	ReasonNotSmaller Reason = iota + ReasonMemory + 1
	// ReasonCodecFailed means that the codec returned an error.
	ReasonCodecFailed
)

// Reasons for a drop.
const (
	// ReasonSuperseded means that newer state replaced a snapshot that was not yet sent, whole or taken.
	ReasonSuperseded Reason = iota + ReasonCodecFailed + 1
	// ReasonStale means that a snapshot came after a newer one.
	ReasonStale
	// ReasonDuplicate means that a message came twice.
	ReasonDuplicate
	// ReasonOldEpoch means that a snapshot dates from before a resync.
	ReasonOldEpoch
	// ReasonGap means that an Every message came before an earlier one. Both are sent again.
	ReasonGap
	// ReasonNoSession means that a message came before the handshake was done.
	ReasonNoSession
	// ReasonWaitingFull means that Limits.WaitingDeltas or Limits.WaitingBytes was reached.
	ReasonWaitingFull
	// ReasonQueueFull means that a queue was at its bound.
	ReasonQueueFull
	// ReasonIncomplete means that the rest of a snapshot's parts never came.
	ReasonIncomplete
	// ReasonRefused means that Config.Install returned an error.
	ReasonRefused
	// ReasonTooLarge means that a snapshot exceeded Limits.Snapshot.
	ReasonTooLarge
	// ReasonTooManyStreams means that a stream exceeded Limits.Streams.
	ReasonTooManyStreams
	// ReasonChecksum means that a message failed its checksum.
	ReasonChecksum
	// ReasonMalformed means that a message broke the protocol.
	ReasonMalformed
	// ReasonUnknownKind means that a message is of a later version of the protocol.
	ReasonUnknownKind

	reasonCount
)

var reasonNames = [reasonCount]string{
	0:                     "none",
	ReasonJoin:            "join",
	ReasonRestart:         "restart",
	ReasonReset:           "reset",
	ReasonMissingBaseline: "missing_baseline",
	ReasonPendingAge:      "pending_age",
	ReasonPendingRetries:  "pending_retries",
	ReasonMemory:          "memory",
	ReasonNotSmaller:      "not_smaller",
	ReasonCodecFailed:     "codec_failed",
	ReasonSuperseded:      "superseded",
	ReasonStale:           "stale",
	ReasonDuplicate:       "duplicate",
	ReasonOldEpoch:        "old_epoch",
	ReasonGap:             "gap",
	ReasonNoSession:       "no_session",
	ReasonWaitingFull:     "waiting_full",
	ReasonQueueFull:       "queue_full",
	ReasonIncomplete:      "incomplete",
	ReasonRefused:         "refused",
	ReasonTooLarge:        "too_large",
	ReasonTooManyStreams:  "too_many_streams",
	ReasonChecksum:        "checksum",
	ReasonMalformed:       "malformed",
	ReasonUnknownKind:     "unknown_kind",
}

// String returns the reason as a metric's label has it, such as "missing_baseline".
func (r Reason) String() string {
	if r >= reasonCount {
		return fmt.Sprintf("reason(%d)", uint8(r))
	}
	return reasonNames[r]
}

// EventKind says what happened. Later releases may add kinds.
type EventKind uint8

const (
	// EventFull means that a full snapshot was sent.
	EventFull EventKind = iota + 1
	// EventResync means that this end gave up a stream's baseline and opened a new epoch.
	EventResync
	// EventDrop means that a message was dropped, on its way out or in.
	EventDrop
	// EventConnected means that a handshake is done: the first, or one with a restarted peer.
	EventConnected
	// EventClosed means that the connection has ended.
	EventClosed
)

// String returns the kind in a word or two.
func (k EventKind) String() string {
	switch k {
	case EventFull:
		return "full snapshot"
	case EventResync:
		return "resync"
	case EventDrop:
		return "drop"
	case EventConnected:
		return "connected"
	case EventClosed:
		return "closed"
	}
	return fmt.Sprintf("event(%d)", uint8(k))
}

// Event is what Config.OnEvent learns.
type Event struct {
	Kind   EventKind
	Reason Reason
	// Stream is zero where no stream is concerned, or where it could not be read.
	Stream StreamID
	// Err has the details of a refused message or a closed connection.
	Err error
}

// LogEvents returns a hook for Config.OnEvent. It logs drops and full snapshots
// at debug level, refused messages as warnings, and the rest as information.
func LogEvents(logger *slog.Logger) func(Event) {
	return func(ev Event) {
		level := slog.LevelDebug
		switch {
		case ev.Kind != EventDrop && ev.Kind != EventFull:
			level = slog.LevelInfo
		case ev.Err != nil:
			level = slog.LevelWarn
		}
		ctx := context.Background()
		if !logger.Enabled(ctx, level) {
			return
		}
		var attrs []slog.Attr
		if ev.Reason != 0 {
			attrs = append(attrs, slog.String("reason", ev.Reason.String()), slog.Int("stream", int(ev.Stream)))
		}
		if ev.Err != nil {
			attrs = append(attrs, slog.Any("error", ev.Err))
		}
		logger.LogAttrs(ctx, level, "tickdelta: "+ev.Kind.String(), attrs...)
	}
}

// Observed is what Config.OnMessage learns of each snapshot and message.
type Observed struct {
	// Message has the bytes before compression, which are valid only during the call.
	Message
	// Sent is true for a message that this end is sending, and false for one that it has
	// just installed.
	Sent bool
	// WireBytes is the size of the message's header and payload, without the transport's
	// headers. Messages of Send that are coded together share their size in proportion to
	// their lengths, which is why this is not an integer.
	WireBytes float64
}
