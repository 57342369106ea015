// Game serves a new and an old client on one kcp-go port, takes each Read as one
// message, polls with deadlines, and exits with an error unless all goes right.
package main

import (
	"bytes"
	"fmt"
	"log"
	"net"
	"time"

	kcp "github.com/xtaci/kcp-go/v5"

	"github.com/tickdelta/tickdelta/deltamw/netconn"
)

func main() {
	time.AfterFunc(time.Minute, func() { log.Fatal("it hangs") })
	listener := netconn.Listen(must(kcp.Listen("127.0.0.1:0")), netconn.Config{})
	for _, isNew := range []bool{true, false} {
		socket := must(net.ListenPacket("udp", "127.0.0.1:0"))
		session := must(kcp.NewConn2(listener.Addr(), nil, 0, 0, socket))
		session.SetNoDelay(1, 10, 2, 1)
		var client net.Conn = session
		if isNew {
			client = netconn.Client(session, netconn.Config{})
		}
		must(client.Write([]byte("login")))
		server := must(listener.Accept())
		server.(interface{ NetConn() net.Conn }).NetConn().(*kcp.UDPSession).SetNoDelay(1, 10, 2, 1)
		expect(server, []byte("login"))
		play(server, client)
		play(client, server)
		must(0, server.Close())
		must(0, client.Close())
	}
}

func play(from, to net.Conn) {
	must(0, to.SetReadDeadline(time.Now().Add(10*time.Millisecond)))
	if _, err := to.Read(make([]byte, 1)); err == nil {
		log.Fatal("a Read got bytes that nobody wrote")
	}
	must(0, to.SetReadDeadline(time.Time{}))
	for tick := range 10 {
		message := func(player int) []byte { return fmt.Appendf(nil, "%0*d", 1+100*player, tick) }
		for player := range 10 {
			must(from.Write(message(player)))
		}
		for player := range 10 {
			expect(to, message(player))
		}
	}
}

func expect(conn net.Conn, want []byte) {
	got := make([]byte, 4096)
	got = got[:must(conn.Read(got))]
	if !bytes.Equal(got, want) {
		log.Fatalf("read %q, want %q", got, want)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
