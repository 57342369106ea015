package deltamw

import (
	"bytes"
	"log/slog"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

func TestStatsCountBytesBeforeAndAfter(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		p := v.newPair(t)
		p.play(time.Second)
		p.settle()
		sent, got := p.server.Stats(), p.client.Stats()
		size := uint64(len(scene(0)))
		testkit.WantEqual(t, "published bytes", sent.PublishedBytes, 60*size)
		testkit.WantEqual(t, "snapshots", sent.Deltas+sent.Fulls.Of(ReasonJoin)+sent.Drops.Of(ReasonSuperseded), 60)
		testkit.WantEqual(t, "installed bytes", got.InstalledBytes, (sent.Deltas+1)*size)
		testkit.WantEqual(t, "decodes timed", got.DecodeTime.Count, got.Installed)
		testkit.WantBetween(t, "sent bytes", sent.SentBytes, sent.PayloadBytes+sent.HeaderBytes, sent.PublishedBytes/4)
		testkit.WantBetween(t, "received bytes", got.ReceivedBytes, sent.SentBytes-20, sent.SentBytes)
		testkit.WantBetween(t, "round trip", sent.RTT, 2*oneWay, 2*oneWay+time.Millisecond)
	})
}

func TestAddLeavesOutNoField(t *testing.T) {
	var one, sum Stats
	fields := reflect.ValueOf(&one).Elem()
	for i := range fields.NumField() {
		field := fields.Field(i)
		switch value := field.Addr().Interface().(type) {
		case *Counts:
			value.byReason[reasonCount-1] = 1
		case *Histogram:
			value.observe(time.Second)
		case *uint64:
			*value = 1
		default:
			field.SetInt(1)
		}
	}
	sum.Add(&one)
	testkit.WantEqual(t, "the sum", sum, one)
}

func TestHistogramQuantiles(t *testing.T) {
	var h Histogram
	testkit.WantEqual(t, "p99 of nothing", h.Quantile(0.99), 0)
	for range 99 {
		h.observe(4 * time.Microsecond)
	}
	h.observe(4*time.Microsecond + 1)
	testkit.WantEqual(t, "p99", h.Quantile(0.99), 4*time.Microsecond)
	testkit.WantEqual(t, "p100", h.Quantile(1), 8*time.Microsecond)
}

func TestThePartsGiveTheReasonsThatTheGameSees(t *testing.T) {
	pairs := map[report.Reason]Reason{
		report.Join:            ReasonJoin,
		report.Restart:         ReasonRestart,
		report.Reset:           ReasonReset,
		report.MissingBaseline: ReasonMissingBaseline,
		report.PendingAge:      ReasonPendingAge,
		report.PendingRetries:  ReasonPendingRetries,
		report.Memory:          ReasonMemory,
		report.NotSmaller:      ReasonNotSmaller,
		report.CodecFailed:     ReasonCodecFailed,
		report.Superseded:      ReasonSuperseded,
		report.Stale:           ReasonStale,
		report.Duplicate:       ReasonDuplicate,
		report.OldEpoch:        ReasonOldEpoch,
		report.Gap:             ReasonGap,
		report.NoSession:       ReasonNoSession,
		report.WaitingFull:     ReasonWaitingFull,
		report.QueueFull:       ReasonQueueFull,
		report.Incomplete:      ReasonIncomplete,
		report.Refused:         ReasonRefused,
		report.TooLarge:        ReasonTooLarge,
		report.TooManyStreams:  ReasonTooManyStreams,
		report.Checksum:        ReasonChecksum,
		report.Malformed:       ReasonMalformed,
		report.UnknownKind:     ReasonUnknownKind,
	}
	testkit.WantEqual(t, "reasons", len(pairs), int(reasonCount)-1)
	for reported, want := range pairs {
		testkit.WantEqual(t, "reason", Reason(reported), want)
	}
}

func TestEveryReasonHasAName(t *testing.T) {
	names := map[string]bool{"": true}
	for reason := range reasonCount + 1 {
		if names[reason.String()] {
			t.Errorf("reason %d is named %q", reason, reason)
		}
		names[reason.String()] = true
	}
}

func TestTheLogGivesTheReasonForEachFullDropAndResync(t *testing.T) {
	p := version1.newPair(t)
	p.exchange(scene(1))
	p.server.Reset(world)
	p.exchange(scene(2))
	testkit.WantError(t, p.server.Handle([]byte{1}, p.now), ErrMalformed)

	var log bytes.Buffer
	hook := LogEvents(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})))
	for _, ev := range p.server.events {
		hook(ev)
	}
	for _, want := range []string{
		`INFO msg="tickdelta: connected"`,
		`DEBUG msg="tickdelta: full snapshot" reason=join stream=1`,
		`INFO msg="tickdelta: resync" reason=reset stream=1`,
		`DEBUG msg="tickdelta: full snapshot" reason=reset stream=1`,
		`WARN msg="tickdelta: drop" reason=malformed stream=0 error="malformed message: truncated`,
	} {
		if !strings.Contains(log.String(), want) {
			t.Errorf("the log lacks %s:\n%s", want, &log)
		}
	}
}
