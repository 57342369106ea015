package main

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/cmd/internal/capture"
	"github.com/tickdelta/tickdelta/cmd/internal/capture/capturetest"
	"github.com/tickdelta/tickdelta/cmd/internal/cli"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

func TestACaptureInPlaceOfATraceIsSentToAnalyze(t *testing.T) {
	packet := capture.Packet{Transport: capture.UDP, Src: capture.TraceServer, Dst: netip.MustParseAddrPort("192.0.2.2:50000"), Payload: []byte("state")}
	pcap := testkit.File(t, "game.pcap", string(capturetest.Form{}.Save([]capture.Packet{packet})))
	junk := testkit.File(t, "junk", "neither of the two")
	for _, command := range []string{"compare", "bench", "replay"} {
		for _, path := range []string{pcap, junk} {
			if _, log := invoke(t, cli.ExitFailed, command, path); strings.Contains(log, "tickdelta analyze") != (path == pcap) {
				t.Errorf("%s %s: %s", command, path, log)
			}
		}
	}
}
