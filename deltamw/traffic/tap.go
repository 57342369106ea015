package traffic

import (
	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/internal/metering"
	"github.com/tickdelta/tickdelta/transport"
)

// Tap counts one connection for a [Meter]. Its methods may be called from any goroutine.
type Tap metering.Tap

// Wrap is [deltamw.Wrap] for a connection that the Meter counts until the connection ends.
// A nil Meter counts nothing, and its Tap gives an empty Report.
func (m *Meter) Wrap(channel transport.Channel, config deltamw.Config) (*deltamw.Conn, *Tap, error) {
	tap := (*metering.Meter)(m).Open()
	conn, err := deltamw.Wrap(tap.Channel(channel), tap.Observe(config))
	if err != nil {
		tap.Close()
		return nil, nil, err
	}
	go func() {
		<-conn.Done()
		tap.Close()
	}()
	return conn, (*Tap)(tap), nil
}

// Channel wraps a channel so that the Tap counts its packets. Pass a new channel
// through it before giving that channel to [deltamw.Conn.Reattach].
func (t *Tap) Channel(channel transport.Channel) transport.Channel {
	return (*metering.Tap)(t).Channel(channel)
}

// Report returns the figures of this connection alone, also after it has ended.
func (t *Tap) Report() Report { return newReport((*metering.Tap)(t).Flows()) }
