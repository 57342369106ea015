package traffic_test

import (
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/netconn"
	"github.com/tickdelta/tickdelta/deltamw/traffic"
)

func Example() {
	meter := traffic.NewMeter(traffic.Config{
		Link: traffic.TCP,
		Type: func(m deltamw.Message) string {
			verb, _, _ := strings.Cut(string(m.Bytes), " ")
			return verb
		},
	})
	accepted, dialed := net.Pipe()
	server := netconn.Server(accepted, netconn.Config{Meter: meter})
	defer server.Close()

	client := netconn.Client(dialed, netconn.Config{})
	for step := range 100 {
		fmt.Fprintf(client, "move to the north gate, step %d", step)
	}
	client.Close()
	_, _ = io.Copy(io.Discard, server)

	report := meter.Report()
	fmt.Println(report.Received.Types["move"].Messages, "moves; saving:", report.Ratio() < 1)
	// Output: 100 moves; saving: true
}
