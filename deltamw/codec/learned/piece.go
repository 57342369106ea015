package learned

// piece is a stretch of the target: literal bytes, then a copy from earlier in
// the window, in which single bytes may be changed.
type piece struct {
	literals int
	distance int // from the copy back to its source
	length   int // of the copy
}

// A jump says where a piece's source is.
const (
	jumpEnd    = iota // no copy: the target ends
	jumpResume        // where the last copy stopped
	jumpStay          // at the same distance
	jumpSkip          // a number of bytes after where the last copy stopped
	jumpRepeat        // a number of bytes before that
	jumpHome
	jumpPastHome
	jumpBeforeHome
	jumpFormer
	jumpRecent // a number of bytes back in the target
	jumpFar    // at a position given in full
	jumpKinds
)

// cursor remembers the copies so far, for jumps to refer to.
type cursor struct {
	stop     int // where the source of the last copy ended
	distance int
	home     int // stop before the last excursion
	former   int // distance before the last change
	jump     uint32
}

func (c *cursor) advance(jump uint32, pos int, p piece) {
	source := pos - p.distance
	if d := source - c.stop; d < -24 || d > 24 {
		if c.jump < jumpRecent || jump < jumpRecent {
			c.home = c.stop
		}
	}
	if p.distance != c.distance {
		c.former = c.distance
	}
	c.stop, c.distance, c.jump = source+p.length, p.distance, jump
}
