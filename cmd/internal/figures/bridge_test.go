package main

import (
	"bytes"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/capture"
	"github.com/tickdelta/tickdelta/cmd/internal/capture/capturetest"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

const (
	ticks     = 200
	stateSize = 400
	inputSize = 10
)

// recorded returns a capture of a match whose state is the same noise at each tick.
func recorded(transport capture.Transport) []byte {
	server, player := netip.MustParseAddrPort("192.0.2.1:7777"), netip.MustParseAddrPort("192.0.2.2:50000")
	var packets []capture.Packet
	for i := range ticks {
		at := time.Duration(i) * 50 * time.Millisecond
		packets = append(packets,
			capture.Packet{Time: at, Transport: transport, Src: player, Dst: server, Seq: uint32(i * inputSize), Payload: testkit.Noise(1, inputSize)},
			capture.Packet{Time: at + time.Millisecond, Transport: transport, Src: server, Dst: player, Seq: uint32(i * stateSize), Payload: testkit.Noise(2, stateSize)})
	}
	return capturetest.Form{}.Save(packets)
}

func TestARivalRemembersEarlierSegmentsButNotEarlierDatagrams(t *testing.T) {
	for _, r := range rivals {
		plain, packed, err := r.measure(recorded(capture.UDP), 7777)
		if want := int64(ticks * (stateSize + inputSize + 2*capture.UDPOverhead)); err != nil || plain != want || packed != want {
			t.Errorf("%s on UDP: %d bytes become %d, %v; want %d for both", r.name, plain, packed, err, want)
		}
		plain, packed, err = r.measure(recorded(capture.TCP), 7777)
		if headers := int64(ticks * 2 * 40); err != nil || packed <= headers || packed > plain/3 {
			t.Errorf("%s on TCP: %d bytes become %d, %v", r.name, plain, packed, err)
		}
	}
}

func TestTheBridgesFiguresRepeatExactly(t *testing.T) {
	args := []string{"bridge", testkit.File(t, "match.pcap", string(recorded(capture.UDP)))}
	var first, second bytes.Buffer
	testkit.NoError(t, run(args, &first))
	testkit.NoError(t, run(args, &second))
	if !slices.Equal(first.Bytes(), second.Bytes()) {
		t.Errorf("one run gave %s and the next %s", &first, &second)
	}
	s := testkit.Must(summarise("Bridge", "bridge", first.Bytes()))
	if s.ofPlain.worstTrace != "match" || s.ofPlain.mean() > 0.3 || s.ofBest.mean() != s.ofPlain.mean() {
		t.Errorf("got %+v", s)
	}
}

func TestARecordingWithoutAGameIsAnError(t *testing.T) {
	empty := testkit.File(t, "empty.pcap", string(capturetest.Form{}.Save(nil)))
	if _, err := bridgeReport(empty); err == nil || !strings.Contains(err.Error(), "no game") {
		t.Errorf("got %v", err)
	}
}
