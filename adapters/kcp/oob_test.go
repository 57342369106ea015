package kcp

import (
	"bytes"
	"net"
	"testing"

	kcpgo "github.com/xtaci/kcp-go/v5"

	"github.com/tickdelta/tickdelta/adapters/internal/mailbox"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

func FuzzOutOfBand(f *testing.F) {
	for _, seed := range []string{"", "\x00", "\x00state", "\x01", "\x02", "\x03", "\x02\x02", "\x04"} {
		f.Add([]byte(seed))
	}
	listen := func() net.PacketConn { return testkit.Own(f, testkit.Must(net.ListenPacket("udp", "127.0.0.1:0"))) }
	session := testkit.Own(f, testkit.Must(kcpgo.NewConn3(7, listen().LocalAddr(), nil, 1, 1, listen())))
	f.Fuzz(func(t *testing.T, packet []byte) {
		o := &outOfBand{session: session, box: mailbox.New()}
		o.handle(packet)
		o.box.End(mailbox.ErrClosedByPeer)
		if msg, _, err := o.box.Receive(t.Context(), []byte{oobMessage}); err == nil && !bytes.Equal(msg, packet) {
			t.Errorf("%x delivered %x", packet, msg[1:])
		}
		if answer := len(packet) == 1 && packet[0]&^oobProbe == oobAnswer; o.open.Load() != answer {
			t.Errorf("after %x the lane is open: %v", packet, o.open.Load())
		}
	})
}
