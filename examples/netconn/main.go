// Command netconn adds tickdelta to a kcp-go game by changing two lines, which
// are marked "tickdelta:". It runs a server, an old client and a new one on
// loopback, and shows what the new one saves.
package main

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"os"
	"time"

	"github.com/xtaci/kcp-go/v5"

	"github.com/tickdelta/tickdelta/deltamw/netconn"
	"github.com/tickdelta/tickdelta/deltamw/traffic"
)

const (
	ticks   = 60
	players = 20
	timeout = time.Minute
)

func main() {
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer) error {
	listener, err := kcp.ListenWithOptions("127.0.0.1:0", nil, 0, 0)
	if err != nil {
		return err
	}
	defer listener.Close()
	go serve(listener)
	for _, isNew := range []bool{false, true} {
		if err := play(out, listener.Addr(), isNew); err != nil {
			return err
		}
	}
	return nil
}

func serve(listener *kcp.Listener) {
	for {
		session, err := listener.AcceptKCP()
		if err != nil {
			return
		}
		session.SetNoDelay(1, 10, 2, 1)
		conn := netconn.Server(session, netconn.Config{}) // tickdelta: this was conn := session
		go func() {
			defer conn.Close()
			if err := host(conn); err != nil {
				log.Printf("%v: %v", conn.RemoteAddr(), err)
			}
		}()
	}
}

// host is the game, which knows nothing of tickdelta. It sends lines of JSON, a tick's in one write.
func host(conn net.Conn) error {
	if err := conn.SetDeadline(time.Now().Add(timeout)); err != nil {
		return err
	}
	commands := bufio.NewScanner(conn)
	if !commands.Scan() {
		return commands.Err()
	}
	for tick := range ticks {
		var lines []byte
		for id := range players {
			lines = fmt.Appendf(lines, `{"type":"move","id":%d,"x":%d,"y":%d}`+"\n", id, 100*id+tick, 500-tick/2)
		}
		if _, err := conn.Write(lines); err != nil {
			return err
		}
		time.Sleep(time.Second / 60)
	}
	// KCP drops what it has not sent when it is closed, so wait for the client's goodbye.
	commands.Scan()
	return nil
}

func play(out io.Writer, server net.Addr, isNew bool) error {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer socket.Close()
	session, err := kcp.NewConn3(rand.Uint32(), server, nil, 0, 0, socket)
	if err != nil {
		return err
	}
	session.SetNoDelay(1, 10, 2, 1)
	var conn net.Conn = session
	meter := traffic.NewMeter(traffic.Config{Link: traffic.KCP})
	if isNew {
		conn = netconn.Client(session, netconn.Config{Meter: meter}) // tickdelta: the Meter is optional
	}
	defer conn.Close()

	lines, err := watch(conn)
	switch {
	case err != nil:
	case isNew:
		_, err = fmt.Fprintf(out, "new client: %d lines, in %.0f%% of the IP bytes\n", lines, 100*meter.Report().Ratio())
	default:
		_, err = fmt.Fprintf(out, "old client: %d lines\n", lines)
	}
	return err
}

// watch is the game's client, which knows nothing of tickdelta either.
func watch(conn net.Conn) (lines int, err error) {
	if err := conn.SetDeadline(time.Now().Add(timeout)); err != nil {
		return 0, err
	}
	if _, err := fmt.Fprintln(conn, "join"); err != nil {
		return 0, err
	}
	moves := bufio.NewScanner(conn)
	for lines < ticks*players && moves.Scan() {
		lines++
	}
	if err := moves.Err(); err != nil {
		return lines, err
	}
	_, err = fmt.Fprintln(conn, "bye")
	return lines, err
}
