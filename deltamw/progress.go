package deltamw

// Progress is how far the peer has followed a [Latest] stream that this end
// sends. Package budget steers by it.
type Progress struct {
	// Confirmed says that the stream has a baseline, and ConfirmedTick is its
	// tick. Without one the next snapshot is full.
	Confirmed     bool
	ConfirmedTick uint32
	// SentTick and SentBytes describe the newest snapshot that was coded and is
	// not known to be lost. The size includes its header, and is zero if there is none.
	SentTick  uint32
	SentBytes int
}

// Progress returns how far a Latest stream has got. For any other it returns the zero Progress.
func (e *Endpoint) Progress(stream StreamID) Progress {
	e.lock()
	defer e.unlock()
	return Progress(e.sender.Progress(uint16(stream)))
}

// Progress is [Endpoint.Progress]: how far a Latest stream has got.
func (c *Conn) Progress(stream StreamID) Progress { return c.end.Progress(stream) }
