package dissect

import (
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/bridge/game"
	"github.com/tickdelta/tickdelta/cmd/internal/bridge/tunnel"
	"github.com/tickdelta/tickdelta/cmd/internal/capture"
)

const (
	// maxRead is about the most that the bridge takes from a TCP socket at once.
	maxRead = 32 << 10
	// tcpWindow is the largest that TCP's window scaling allows.
	tcpWindow = 1 << 30
)

// stream cuts bytes into messages: by their length prefix, or else where the
// sender's writes end, which is how a bridge beside the game reads them.
type stream struct {
	sink    Sink
	framing tunnel.Framing
	// aligned says that pending starts with a message. That is unknown until a write has ended.
	aligned bool
	pending []byte
	shares  budget
	// greeting counts the bytes that are still to come before the first message.
	greeting int
	// now is the time of the latest bytes, and since that of the first in pending.
	now, since time.Duration

	fromStart, misfit bool
}

// FromStart implements [ByteStream].
func (o *orderer) FromStart() bool { return o.stream.fromStart }

// Misfit implements [ByteStream].
func (o *orderer) Misfit() bool { return o.stream.misfit }

// begin says that the next byte is the connection's first.
func (s *stream) begin(greeting int) {
	s.fromStart = true
	s.aligned = s.framing.Width > 0
	s.greeting = greeting
}

func (s *stream) write(data []byte, cost int, more bool) {
	if len(s.pending) == 0 {
		s.since = s.now
	}
	s.misfit = s.misfit || s.aligned && s.now-s.since > game.MaxHold
	s.pending = append(s.pending, data...)
	s.shares.cost += cost
	s.shares.weight += len(data)
	if s.aligned {
		s.cutMessages()
	}
	if !s.aligned && (!more || len(s.pending) >= maxRead) {
		s.interrupt()
		s.aligned = !more && s.framing.Width > 0
	}
}

func (s *stream) cutMessages() {
	rest := s.pending
	if size := min(s.greeting, len(rest)); size > 0 {
		s.emit(rest[:size])
		s.greeting -= size
		rest = rest[size:]
	}
	for {
		size, err := s.framing.Next(rest, MaxMessage)
		s.aligned = err == nil
		s.misfit = s.misfit || err != nil
		if size == 0 || size > len(rest) {
			break
		}
		s.emit(rest[:size])
		rest = rest[size:]
	}
	if len(rest) < len(s.pending) {
		s.pending = s.pending[:copy(s.pending, rest)]
		s.since = s.now
	}
}

// interrupt passes on what is pending as it is, because the next bytes do not continue it.
func (s *stream) interrupt() {
	if len(s.pending) > 0 {
		s.emit(s.pending)
	}
	s.pending = s.pending[:0]
	s.aligned = false
}

func (s *stream) emit(message []byte) {
	s.sink.Message(tunnel.Message{Data: message}, s.shares.take(len(message)))
}

type tcp struct {
	orderer
	greeting int
}

func newTCP(protocol Protocol, sink Sink) *tcp {
	return &tcp{greeting: protocol.Greeting, orderer: orderer{stream: &stream{sink: sink, framing: protocol.Framing}, window: tcpWindow}}
}

func (t *tcp) Starts(p *capture.Packet) bool {
	return p.Flags&capture.SYN != 0 && t.started && t.next != p.Seq+1
}

func (t *tcp) Feed(p *capture.Packet) (goodbye bool) {
	switch {
	case p.Flags&capture.SYN != 0:
		t.started = true
		t.next = p.Seq + 1
		t.stream.begin(t.greeting)
	case p.Length > 0:
		t.add(piece{
			seq: p.Seq, span: uint32(p.Length), data: p.Payload, cost: wireBytes(p),
			more: p.Flags&capture.PSH == 0, cut: p.Cut(),
		}, p.Time)
	}
	return p.Flags&(capture.FIN|capture.RST) != 0
}

func (t *tcp) End() { t.end() }
