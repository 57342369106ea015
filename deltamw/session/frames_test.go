package session

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/traffic"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

// framer is a channel that notes when it is told to write short frames.
type framer struct {
	transport.Channel
	short atomic.Bool
}

func (f *framer) UseShortFrames() { f.short.Store(true) }

// A game's own channel may read only the long form, and the first short frame would end it.
func TestShortFramesGoOnlyToAChannelThatReadsThem(t *testing.T) {
	for _, reads := range []bool{false, true} {
		for _, meter := range []*traffic.Meter{nil, traffic.NewMeter(traffic.Config{})} {
			config := steady
			config.Meter = meter
			n, listener := serve(t, bothLanes, config)
			near, far, err := netsim.NewPipe(bothLanes, netsim.Config{})
			testkit.NoError(t, err)
			servers := &framer{Channel: near}
			var clients transport.Channel = far
			if reads {
				clients = &framer{Channel: far}
			}
			n.incoming <- servers
			dial := func(context.Context) (transport.Channel, error) { return clients, nil }
			client := testkit.Own(t, testkit.Must(Dial(testkit.Context(t), dial, config)))
			server := testkit.Must(listener.Accept(testkit.Context(t)))
			// By the second answer, the server has sent a packet since it heard the client.
			for range 2 {
				testkit.NoError(t, client.Send(1, []byte("ping")))
				wantMessage(t, server, "ping")
				testkit.NoError(t, server.Send(1, []byte("pong")))
				wantMessage(t, client, "pong")
			}
			if short := servers.short.Load(); short != reads {
				t.Errorf("the client reads short frames: %v; it has a Meter: %v; the server writes them: %v", reads, meter != nil, short)
			}
		}
	}
}
