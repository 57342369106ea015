package compare

import (
	"encoding/binary"
	"time"

	"github.com/tickdelta/tickdelta/internal/trace"
	"github.com/tickdelta/tickdelta/transport"
)

// script is the part of a trace that is played, with the network that it is played on.
type script struct {
	Options
	network
	recording *trace.Trace

	messages [][]byte
	ticks    []tick
	bytes    int
	length   time.Duration
}

// tick is the messages of one time, which the game sends together.
type tick struct {
	at time.Duration
	// first and end are places in the script's messages.
	first, end int
}

func newScript(recording *trace.Trace, options Options) *script {
	s := &script{Options: options, network: networks[options.Transport], recording: recording}
	s.State = s.State || len(recording.Meta.Types) > 0
	for i, frame := range recording.Frames {
		// A clock that went back is taken to have stood still.
		at := max(frame.Time-recording.Frames[0].Time, s.length)
		if options.Length > 0 && at > options.Length {
			break
		}
		if i == 0 || at > s.length {
			s.ticks = append(s.ticks, tick{at: at, first: i})
		}
		s.ticks[len(s.ticks)-1].end = i + 1
		s.messages = append(s.messages, frame.Data)
		s.bytes += len(frame.Data)
		s.length = at
	}
	return s
}

// mayBeState reports whether nearly every tick has one message, as a series of snapshots does.
func (s *script) mayBeState() bool { return s.State || 20*len(s.ticks) >= 19*len(s.messages) }

// writes returns what the game gives its transport in a tick: a datagram for each
// message, or else all of them behind their lengths.
func (s *script) writes(t tick) [][]byte {
	messages := s.messages[t.first:t.end]
	if s.Lane == transport.Unreliable {
		return messages
	}
	var write []byte
	for _, message := range messages {
		var length [maxFraming]byte
		binary.LittleEndian.PutUint64(length[:], uint64(len(message)))
		write = append(write, length[:s.Framing]...)
		write = append(write, message...)
	}
	return [][]byte{write}
}
