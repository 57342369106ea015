package c_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

// pipedClient is the C client on a channel to a Go Conn. Its clock moves only when the test moves it.
type pipedClient struct {
	*testing.T
	driver *driver
	pipe   *netsim.Pipe
	now    time.Duration
	taken  int
}

func (c *pipedClient) do(command string, arguments ...any) {
	for _, result := range c.driver.do(append([]any{command, c.now}, arguments...)...) {
		switch {
		case strings.HasPrefix(result, "out reliable"):
			testkit.NoError(c, c.pipe.Send(transport.Reliable, lastHex(result)))
		case strings.HasPrefix(result, "out unreliable"):
			testkit.NoError(c, c.pipe.Send(transport.Unreliable, lastHex(result)))
		case strings.HasPrefix(result, "message "):
			c.taken++
		}
	}
}

func (c *pipedClient) takeUpTo(count int) {
	for ctx := testkit.Context(c); c.taken < count; {
		packet, _, err := c.pipe.Receive(ctx, nil)
		testkit.NoError(c, err)
		c.do("packet", packet)
	}
}

func TestFlushSucceedsIfTheClientClosesAsSoonAsItHasTheLastStates(t *testing.T) {
	// The acks of so many streams take several of the smallest packets.
	const streams, ticks = 20, 14
	for _, lanes := range []transport.Limits{bothLanes, {Reliable: 128}, {Unreliable: 1200}} {
		t.Run(fmt.Sprintf("%+v", lanes), func(t *testing.T) {
			near, far, err := netsim.NewPipe(lanes, netsim.Config{})
			testkit.NoError(t, err)
			client := &pipedClient{T: t, driver: sanitized.driver(t), pipe: testkit.Own(t, near)}
			client.driver.do("lanes", lanes.Reliable, lanes.Unreliable)
			client.do("connect")
			server := testkit.Own(t, testkit.Must(deltamw.Wrap(far, deltamw.Config{})))
			for tick := range ticks {
				for stream := range deltamw.StreamID(streams) {
					testkit.NoError(t, server.Publish(stream, uint32(tick), append(testkit.Noise(1, 50), byte(tick))))
				}
				client.now += ms
				client.takeUpTo(streams * (tick + 1))
			}
			client.do("close")
			testkit.NoError(t, server.Flush(testkit.Context(t)))
		})
	}
}
