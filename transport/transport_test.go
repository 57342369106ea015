package transport_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

func Example() {
	a, b, _ := netsim.NewPipe(transport.Limits{Reliable: 1 << 16}, netsim.Config{})
	defer a.Close()

	fmt.Println(a.Send(transport.Unreliable, []byte("state")))
	fmt.Println(a.Send(transport.Reliable, []byte("event")))
	msg, lane, _ := b.Receive(context.Background(), nil)
	fmt.Println(string(msg), lane)
	// Output:
	// unreliable send: transport: the channel has no such lane
	// <nil>
	// event reliable
}

func TestCheckNamesWhatIsWrong(t *testing.T) {
	limits := transport.Limits{Unreliable: 10}
	for _, c := range []struct {
		lane transport.Lane
		size int
		want error
	}{
		{transport.Unreliable, 1, nil},
		{transport.Unreliable, 10, nil},
		{transport.Unreliable, 11, transport.ErrTooLarge},
		{transport.Unreliable, 0, transport.ErrEmpty},
		{transport.Reliable, 1, transport.ErrNoLane},
		{9, 1, transport.ErrNoLane},
	} {
		if err := limits.Check(c.lane, c.size); !errors.Is(err, c.want) {
			t.Errorf("%d bytes on %v: got %v, want %v", c.size, c.lane, err, c.want)
		}
	}
}
