package send

import (
	"fmt"

	"github.com/tickdelta/tickdelta/deltamw/internal/env"
	"github.com/tickdelta/tickdelta/deltamw/internal/path"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/session"
	"github.com/tickdelta/tickdelta/transport"
)

// common is what all the streams of a connection draw on and add to.
type common struct {
	*env.Env
	// session is nil until the handshake is done.
	session *session.Session

	// laneProgress is when the peer last acked something new that went on each lane.
	laneProgress [2]moment
	// candidateMemory is what the unacked snapshots that may become baselines hold, and candidateMemos the memos' share of it.
	candidateMemory, candidateMemos int
	// cutBytes is the size of the messages that are leaving in several packets.
	cutBytes int
	turns    turns
	// pipelining counts the streams that have more than one snapshot unacked.
	pipelining int

	// hurry says that the peer should be asked to answer at once.
	hurry bool
	// flushChanged says that Sender.Flushed may have a new answer for which no packet is the cause.
	flushChanged bool
	// shardSerial numbers the shards, and shardLoss is the peer's last report of their loss.
	shardSerial uint16
	shardLoss   int
}

// moment is one time on two clocks: the connection's, and the one that Limits.Stall runs on.
type moment struct{ at, heard path.Instant }

func (c *common) moment() moment { return moment{c.Now(), c.session.HeardTime()} }

// noteProgress notes that the peer acked something new that went on a lane.
func (c *common) noteProgress(lane transport.Lane) moment {
	c.laneProgress[lane] = c.moment()
	return c.laneProgress[lane]
}

// askForHurry has the next packet ask the peer to hold back no answer.
func (c *common) askForHurry() {
	if c.session != nil && c.session.Version > 1 {
		c.hurry = true
		c.Poke()
	}
}

// checkSize holds a snapshot or message against this end's limit, and the peer's once that is known.
func (c *common) checkSize(stream uint16, size int) error {
	switch own := c.Limits.Snapshot; {
	case c.session != nil && c.session.PeerSnapshot < min(own, size):
		return fmt.Errorf("stream %d: %d bytes, the peer's Limits.Snapshot or Limits.Incoming is %d: %w",
			stream, size, c.session.PeerSnapshot, report.ErrTooLarge)
	case size > own:
		return fmt.Errorf("stream %d: %d bytes, Limits.Snapshot is %d: %w", stream, size, own, report.ErrTooLarge)
	}
	return nil
}

// checkPlace holds a stream's place among the open ones against the limits in the same way.
func (c *common) checkPlace(stream uint16, place int) error {
	switch own := c.Limits.Streams; {
	case c.session != nil && c.session.Streams < own && place >= c.session.Streams:
		return fmt.Errorf("stream %d: the peer's Limits.Streams is %d: %w", stream, c.session.Streams, report.ErrTooManyStreams)
	case place >= own:
		return fmt.Errorf("stream %d: Limits.Streams is %d: %w", stream, own, report.ErrTooManyStreams)
	}
	return nil
}
