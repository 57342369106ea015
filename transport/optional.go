package transport

import "time"

// ShortFramer is a [Channel] that puts a length before each reliable message, and has two
// forms of that length. It starts by writing the long form, which every peer reads, and it
// always reads both forms. A deltamw.Conn switches it to the short form once the handshake
// has shown that the peer reads it.
//
// Having this method tells the peer that it may send the short form. So a type that wraps a
// Channel should have it only when the wrapped Channel does. A Conn goes by its first channel:
// if that was a ShortFramer, a later one that has length frames must read both forms too.
type ShortFramer interface {
	// UseShortFrames makes later messages take the short form. Call it only when the peer is
	// known to read that form. It may be called from any goroutine, and twice.
	UseShortFrames()
}

// Watcher is a [Channel] that sends its own keep-alives, and ends by itself when its peer
// has gone. A deltamw.Conn over a Watcher needs no keep-alives of its own. A type that wraps
// a Channel should pass this method on.
type Watcher interface {
	// PeerTimeout returns the longest time that the channel stays open while its peer is
	// silent.
	PeerTimeout() time.Duration
}
