package traffic_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/internal/metering"
	"github.com/tickdelta/tickdelta/deltamw/traffic"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/internal/trace"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

func event(text string) deltamw.Message {
	return deltamw.Message{Stream: 1, Delivery: deltamw.Every, Bytes: []byte(text)}
}

func TestTotalsKeepWhatDepartedConnectionsDid(t *testing.T) {
	meter := traffic.NewMeter(traffic.Config{})
	for range 2 {
		tap := (*metering.Meter)(meter).Open()
		tap.Packet(metering.Sent, transport.Reliable, 10)
		tap.Plain(metering.Sent, transport.Reliable, 124)
		tap.Message(metering.Sent, event("jump"), 2.5)
		tap.Close()
		tap.Close()
		tap.Packet(metering.Sent, transport.Reliable, 10)
	}
	report := meter.Report()
	if report.Sent.Wire != (traffic.Cost{Datagrams: 2, Bytes: 124}) || report.Received.Wire != (traffic.Cost{Datagrams: 2, Bytes: 104}) ||
		report.Sent.Streams["1"] != (traffic.Count{Messages: 2, Bytes: 8, WireBytes: 5}) || report.Ratio() != 0.5 {
		t.Errorf("the report is %+v", report)
	}
}

func TestAPeerCannotMakeLabelsWithoutBound(t *testing.T) {
	meter := traffic.NewMeter(traffic.Config{Type: func(m deltamw.Message) string { return string(m.Bytes) }})
	const maxNames = 256
	const messages = 3 * maxNames
	for i := range messages {
		tap := (*metering.Meter)(meter).Open()
		tap.Message(metering.Received, event(strconv.Itoa(i)+"\xff"+strings.Repeat("é", 100)), 1)
		tap.Close()
	}
	types := meter.Report().Received.Types
	if len(types) != maxNames+1 || types[traffic.Other].Messages != messages-maxNames {
		t.Errorf("there are %d types, and %+v of others", len(types), types[traffic.Other])
	}
	for name := range types {
		if len(name) > 64 || !utf8.ValidString(name) {
			t.Fatalf("a label is %q", name)
		}
	}
}

func recorded(t *testing.T, folder, ending string) string {
	t.Helper()
	paths := testkit.Must(filepath.Glob(filepath.Join(folder, "*"+ending)))
	if len(paths) != 1 {
		t.Fatalf("the traces that end in %s are %q", ending, paths)
	}
	return string(bytes.Join(testkit.Must(trace.Load(paths[0])).States(), []byte("|")))
}

func TestMessagesAreRecordedAsTraces(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "new")
	tap := (*metering.Meter)(traffic.NewMeter(traffic.Config{Record: folder})).Open()
	tap.Message(metering.Sent, event("spawn"), 1)
	tap.Message(metering.Sent, deltamw.Message{Stream: 4, Delivery: deltamw.Latest, Bytes: []byte("state")}, 1)
	tap.Message(metering.Sent, event(""), 1)
	tap.Message(metering.Received, event("jump"), 1)
	tap.Close()
	for ending, want := range map[string]string{"-sent.trace": "spawn|", "-sent-stream4.trace": "state", "-received.trace": "jump"} {
		if got := recorded(t, folder, ending); got != want {
			t.Errorf("%s holds %q", ending, got)
		}
	}
}

func TestAQuietConnectionsMessagesReachTheirFileWithoutClose(t *testing.T) {
	folder := t.TempDir()
	tap := (*metering.Meter)(traffic.NewMeter(traffic.Config{Record: folder})).Open()
	defer tap.Close()
	tap.Message(metering.Sent, event("welcome"), 1)
	file := testkit.Must(filepath.Glob(filepath.Join(folder, "*")))[0]
	testkit.Eventually(t, "the write", func() bool { return strings.HasSuffix(string(testkit.Must(os.ReadFile(file))), "welcome") })
}

func TestALiveConnIsCountedAndRecorded(t *testing.T) {
	folder := t.TempDir()
	meter := traffic.NewMeter(traffic.Config{Link: traffic.ENet, Record: folder, Type: func(m deltamw.Message) string { return m.Delivery.String() }})
	near, far, err := netsim.NewPipe(transport.Limits{Reliable: 1200, Unreliable: 1200}, netsim.Config{})
	testkit.NoError(t, err)
	var hooked atomic.Int32
	server, tap, err := meter.Wrap(near, deltamw.Config{OnMessage: func(deltamw.Observed) { hooked.Add(1) }})
	testkit.NoError(t, err)
	client := testkit.Own(t, testkit.Must(deltamw.Wrap(far, deltamw.Config{})))

	state := strings.Repeat("door=open ", 100)
	testkit.NoError(t, server.Publish(2, 1, []byte(state)), client.Send(1, []byte("jump")))
	testkit.Must(server.Receive(testkit.Context(t)))
	testkit.Must(client.Receive(testkit.Context(t)))
	testkit.NoError(t, server.Close())
	(*metering.Tap)(tap).Close()

	report := meter.Report()
	sent := report.Sent.Streams["2"]
	if sent.Bytes != 1000 || sent.WireBytes <= 0 || sent.WireBytes > 200 || report.Sent.Types["Latest"] != sent ||
		report.Received.Types["Every"].Bytes != 4 || report.Sent.Plain.Bytes < 1040 || hooked.Load() != 2 {
		t.Errorf("the report is %+v, and the game's hook ran %d times", report, hooked.Load())
	}
	if own := tap.Report(); own.Sent.Wire != report.Sent.Wire || own.Sent.Streams["2"] != sent {
		t.Errorf("the only connection reports %+v, and its Meter %+v", own, report)
	}
	if stats := server.Stats(); report.Sent.Wire.Bytes < stats.SentBytes+28*stats.SentPackets {
		t.Errorf("%d packets of %d bytes are counted as %+v", stats.SentPackets, stats.SentBytes, report.Sent.Wire)
	}
	if recorded(t, folder, "-sent-stream2.trace") != state || recorded(t, folder, "-received.trace") != "jump" {
		t.Error("the traces hold other bytes")
	}
}

func TestRecordingStopsAtItsBoundWithoutAGap(t *testing.T) {
	folder := t.TempDir()
	meter := traffic.NewMeter(traffic.Config{Record: folder, RecordBytes: 40})
	tap := (*metering.Meter)(meter).Open()
	for _, text := range []string{"one", "too long for what is left", "x"} {
		tap.Message(metering.Sent, event(text), 1)
	}
	tap.Close()
	report := meter.Report()
	testkit.WantError(t, report.RecordErr, nil, "RecordBytes")
	if got := recorded(t, folder, ".trace"); got != "one" || report.Unrecorded != 2 {
		t.Errorf("recorded %q, and not %d messages", got, report.Unrecorded)
	}
}

func TestAFolderThatCannotBeWrittenHarmsOnlyTheRecording(t *testing.T) {
	meter := traffic.NewMeter(traffic.Config{Record: testkit.File(t, "a file", "")})
	tap := (*metering.Meter)(meter).Open()
	defer tap.Close()
	tap.Message(metering.Sent, event("jump"), 1)
	report := meter.Report()
	testkit.WantError(t, report.RecordErr, nil, "a file")
	if report.Unrecorded != 1 || report.Sent.Streams["1"].Messages != 1 {
		t.Errorf("the report is %+v", report)
	}
}
