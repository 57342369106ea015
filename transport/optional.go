package transport

import "time"

// ShortFramer is a [Channel] that puts a length before each reliable message,
// and knows a shorter form of that length than the one it starts with. It
// always reads both forms.
type ShortFramer interface {
	// UseShortFrames makes later messages take the short form. Call it only when
	// the peer is known to read that. It may be called from any goroutine, and twice.
	UseShortFrames()
}

// Watcher is a [Channel] that keeps itself alive, and ends by itself when its
// peer has gone. Whoever uses it need send no keep-alives of their own.
type Watcher interface {
	// PeerTimeout returns the longest that the channel outlives a silent peer.
	PeerTimeout() time.Duration
}
