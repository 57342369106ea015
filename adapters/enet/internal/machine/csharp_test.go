package machine

import (
	"encoding/hex"
	"testing"

	"github.com/tickdelta/tickdelta/internal/enet/wire"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/internal/udpsock"
)

// csharpConnects are the first datagrams of testdata/peer.c on the real library,
// without and with its checksum.
var csharpConnects = map[bool]string{
	false: "4fff000182ff00010000ffff00000500000100000000000400000000000000000000138800000002000000020df53aa21234abcd",
	true:  "4fff00013dd79a32b2113dbf82ff00010000ffff0000050000010000000000040000000000000000000013880000000200000002164c3c821234abcd",
}

func TestAnENetCSharpClientIsAnsweredInItsOwnForm(t *testing.T) {
	for checksum, connect := range csharpConnects {
		cfg := defaults()
		cfg.Checksum = checksum
		host := NewHost(cfg, [32]byte{1})
		var answer wire.Datagram
		host.Handle(clientAddr, testkit.Must(hex.DecodeString(connect)), 0, func(_ udpsock.Route, datagram []byte) {
			testkit.NoError(t, answer.ParseAs(datagram, wire.Header{CSharp: true, Checksummed: checksum}))
			if checksum && !wire.VerifyCSharp(datagram, answer.Commands[0].Handshake.ConnectID) {
				t.Error("the answer has the wrong checksum")
			}
		})
		if len(answer.Commands) == 0 || answer.Commands[0].Kind != wire.VerifyConnect || !answer.Timed {
			t.Errorf("checksum %v: got %+v, with %+v", checksum, answer, host.Stats())
		}
	}
}
