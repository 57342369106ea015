package vectors

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/tickdelta/tickdelta/deltamw"
)

// witness is a real server that is shown the client's packets, so that a client may
// code what it sends in any way. What the witness answers goes nowhere.
type witness struct {
	end *deltamw.Endpoint
	// losing says that packets do not reach it.
	losing bool
	// received has the messages that no check has claimed yet.
	received []string
}

func newWitness(s settings) (*witness, error) {
	// An end draws its next id as it opens a session.
	s.config.Rand = instanceIDs(s.serverID, s.serverID+1)
	end, err := deltamw.NewEndpoint(s.config)
	return &witness{end: end}, err
}

func (w *witness) show(packet []byte, ms int) error {
	if w.losing {
		return nil
	}
	if err := w.end.Handle(packet, clock(ms)); err != nil {
		return fmt.Errorf("a server refuses it: %w", err)
	}
	for m := range w.end.Incoming() {
		w.received = append(w.received, spellMessage(m))
	}
	for range w.end.Outgoing(clock(ms)) {
		continue
	}
	return nil
}

func (w *witness) claim(message string) error {
	if len(w.received) == 0 || w.received[0] != message {
		return fmt.Errorf("a server should have received %q next, and has %q", message, w.received)
	}
	w.received = w.received[1:]
	return nil
}

func spellMessage(m deltamw.Message) string {
	kind := strings.ToLower(m.Delivery.String())
	if m.Late {
		kind = "late"
	}
	sum := sha256.Sum256(m.Bytes)
	return fmt.Sprintf("%d %s %d %d %x", m.Stream, kind, m.Tick, len(m.Bytes), sum[:4])
}
