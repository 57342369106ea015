package netconn_test

import (
	"bufio"
	"fmt"
	"net"

	"github.com/tickdelta/tickdelta/deltamw/netconn"
)

func Example() {
	accepted, dialed := net.Pipe() // or TCP, TLS, kcp-go

	server := netconn.Server(accepted, netconn.Config{})
	client := netconn.Client(dialed, netconn.Config{})
	defer server.Close()
	defer client.Close()

	fmt.Fprintln(client, "move north")
	line, err := bufio.NewReader(server).ReadString('\n')
	if err != nil {
		panic(err)
	}
	fmt.Print(line)
	// Output: move north
}
