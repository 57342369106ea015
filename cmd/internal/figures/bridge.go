package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/analyze"
	"github.com/tickdelta/tickdelta/cmd/internal/capture"
	"github.com/tickdelta/tickdelta/cmd/internal/capture/capturetest"
	"github.com/tickdelta/tickdelta/internal/trace"
)

// roundTrip is the default of tickdelta compare, which measures the other rows.
const roundTrip = 100 * time.Millisecond

// measureBridge prints a report for each recording.
func measureBridge(recordings []string, out io.Writer) error {
	for _, recording := range recordings {
		r, err := bridgeReport(recording)
		if err != nil {
			return fmt.Errorf("%s: %w", recording, err)
		}
		if err := json.NewEncoder(out).Encode(r); err != nil {
			return err
		}
	}
	return nil
}

// bridgeReport plays a recording through a bridge pair without rules. It counts
// the bridge even where analyze would advise direct play.
func bridgeReport(recording string) (report, error) {
	name, file, err := loadCapture(recording)
	if err != nil {
		return report{}, err
	}
	analysis, err := analyze.Run(context.Background(), io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file))), analyze.Options{RTT: roundTrip})
	if err != nil {
		return report{}, err
	}
	if analysis.Game == nil {
		return report{}, errors.New("it holds no game")
	}
	direct, bridged := ipBytes(analysis.Modes[0]), ipBytes(analysis.Modes[1])
	r := report{Trace: name, Ways: []way{{"none", float64(direct)}, {"bridge", float64(bridged)}}}
	for _, each := range rivals {
		plain, packed, err := each.measure(file, analysis.Game.Port)
		if err != nil {
			return report{}, err
		}
		if plain != direct {
			return report{}, fmt.Errorf("%s was given %d bytes, and the bridge %d", each.name, plain, direct)
		}
		r.Ways = append(r.Ways, way{each.name, float64(packed)})
	}
	return r, nil
}

func ipBytes(m analyze.Mode) int64 { return m.Down.Bytes + m.Up.Bytes }

// loadCapture reads a capture, or makes one of the two traces in "DOWN,UP", whose frames are datagrams on one clock.
func loadCapture(recording string) (name string, file []byte, err error) {
	down, up, isPair := strings.Cut(recording, ",")
	name, _, _ = strings.Cut(filepath.Base(down), ".")
	if !isPair {
		file, err = os.ReadFile(recording)
		return name, file, err
	}
	ends := [2]netip.AddrPort{netip.MustParseAddrPort("192.0.2.1:7777"), netip.MustParseAddrPort("192.0.2.2:50000")}
	var packets []capture.Packet
	for sender, path := range [2]string{down, up} {
		direction, err := trace.Load(path)
		if err != nil {
			return "", nil, err
		}
		for _, frame := range direction.Frames {
			packets = append(packets, capture.Packet{Time: frame.Time, Transport: capture.UDP, Src: ends[sender], Dst: ends[1-sender], Payload: frame.Data})
		}
	}
	slices.SortStableFunc(packets, func(a, b capture.Packet) int { return cmp.Compare(a.Time, b.Time) })
	return strings.TrimSuffix(name, "-down"), capturetest.Form{}.Save(packets), nil
}
