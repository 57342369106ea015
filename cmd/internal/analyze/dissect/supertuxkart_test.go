package dissect_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"testing"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"

	"github.com/tickdelta/tickdelta/internal/enet/wire"
	"github.com/tickdelta/tickdelta/internal/testenv"
)

func TestEveryDatagramOfSuperTuxKartParses(t *testing.T) {
	file, err := os.Open(testenv.Data(t, "games", "stk-connection.pcap"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	capture, err := pcapgo.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	assemblers := map[gopacket.Flow]*wire.Assembler{}
	kinds := map[wire.Kind]int{}
	datagrams, states := 0, 0
	for ; ; datagrams++ {
		frame, _, err := capture.ReadPacketData()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			t.Fatal(err)
		}
		udp, ok := gopacket.NewPacket(frame, capture.LinkType(), gopacket.Default).TransportLayer().(*layers.UDP)
		if !ok {
			t.Fatalf("frame %d is not UDP", datagrams)
		}
		var d wire.Datagram
		if err := d.Parse(udp.Payload, false); err != nil {
			t.Fatalf("datagram %d: %v", datagrams, err)
		}
		if assemblers[udp.TransportFlow()] == nil {
			assemblers[udp.TransportFlow()] = &wire.Assembler{}
		}
		for i := range d.Commands {
			kinds[d.Commands[i].Kind]++
			p, whole, err := assemblers[udp.TransportFlow()].Add(&d.Commands[i])
			if err != nil {
				t.Fatalf("datagram %d: %v", datagrams, err)
			}
			if whole && p.Channel == 0 && p.Delivery != wire.Reliable && bytes.HasPrefix(p.Data, []byte{4, 1}) {
				states++
			}
		}
	}
	t.Logf("%d datagrams, %d states, commands %v", datagrams, states, kinds)
	if kinds[wire.Connect] != 2 || kinds[wire.VerifyConnect] != 2 || kinds[wire.Disconnect] == 0 || states == 0 {
		t.Error("want two clients from handshake to disconnect, with states between")
	}
}
