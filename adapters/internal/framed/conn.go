package framed

import (
	"net"
	"time"

	"github.com/tickdelta/tickdelta/adapters/internal/mailbox"
)

// closeNotifyTime is how long TLS may try to write its closing alert. Left
// alone, it tries for five seconds.
const closeNotifyTime = 100 * time.Millisecond

// StartConn is Start for a connection that the application has used before.
func StartConn(conn net.Conn, box *mailbox.Box) *Lane {
	_ = conn.SetDeadline(time.Time{}) // a connection that cannot have one has none
	return Start(promptCloser{conn}, box)
}

// Innermost returns the connection below any layers of TLS.
func Innermost(conn net.Conn) net.Conn {
	if layer, ok := conn.(interface{ NetConn() net.Conn }); ok {
		return Innermost(layer.NetConn())
	}
	return conn
}

// ShortenQueue makes a slow link show soon, if conn runs over TCP.
func ShortenQueue(conn net.Conn) {
	if tcp, ok := Innermost(conn).(*net.TCPConn); ok {
		limitUnsent(tcp)
	}
}

type promptCloser struct{ net.Conn }

func (c promptCloser) Close() error {
	defer time.AfterFunc(closeNotifyTime, func() { _ = Innermost(c.Conn).Close() }).Stop()
	return c.Conn.Close()
}
