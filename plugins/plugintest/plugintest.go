// Package plugintest checks a field encoder against a game's own snapshots.
package plugintest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
	"github.com/tickdelta/tickdelta/internal/trace"
	"github.com/tickdelta/tickdelta/plugins"
)

const (
	// lag is how many snapshots back the baseline is.
	lag = 3
	// damaged is how many snapshots, and how many sets of fields, are tried with damage.
	damaged = 200
	// A test may share its machine, so only a call that is surely stuck counts as hung.
	patience = 30 * time.Second
)

// Report says what an encoder made of the snapshots.
type Report struct {
	// Snapshots is how many there were, and Declined how many the encoder refused.
	Snapshots, Declined int
	// Bytes is the mean payload with the encoder, with the baseline three
	// snapshots back. LearnedBytes is the same without it.
	Bytes, LearnedBytes float64
}

// String returns the report in one line.
func (r Report) String() string {
	return fmt.Sprintf("%d snapshots, %d declined, %.1f bytes each against %.1f with learned", r.Snapshots, r.Declined, r.Bytes, r.LearnedBytes)
}

// Load returns the snapshots of a .trace or .trace.zst file.
func Load(tb testing.TB, path string) [][]byte {
	tb.Helper()
	recording, err := trace.Load(path)
	if err != nil {
		tb.Fatal(err)
	}
	return recording.States()
}

// Run fails the test unless the encoder passes [Check].
func Run(tb testing.TB, encoder plugins.Encoder, snapshots [][]byte) Report {
	tb.Helper()
	host, err := plugins.Embed(encoder, plugins.Options{Deadline: patience})
	return run(tb, host, err, snapshots)
}

// RunProgram is Run for a plugin in any language.
func RunProgram(tb testing.TB, program plugins.Program, snapshots [][]byte) Report {
	tb.Helper()
	host, err := plugins.Start(tb.Context(), program, plugins.Options{Deadline: patience, StartTimeout: patience})
	return run(tb, host, err, snapshots)
}

func run(tb testing.TB, host *plugins.Host, err error, snapshots [][]byte) Report {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
	defer host.Close()
	report, err := Check(tb.Context(), host, snapshots)
	if err != nil {
		tb.Fatal(err)
	}
	return report
}

// Check returns an error that names the snapshot and the fault, unless the host's encoder:
//
//   - takes at least one of the snapshots, and gives each that it takes back exactly;
//   - keeps no state, so that its answers are the same in another order;
//   - declines or gives back exactly a snapshot that is cut short or damaged;
//   - survives fields that it did not make, as a peer may send them.
func Check(ctx context.Context, host *plugins.Host, snapshots [][]byte) (Report, error) {
	report := Report{Snapshots: len(snapshots)}
	states := make([][]byte, len(snapshots))
	refusal := errors.New("there are none")
	for i, snapshot := range snapshots {
		var err error
		states[i], err = host.Pack(ctx, snapshot)
		if errors.Is(err, plugins.ErrDeclined) {
			report.Declined, refusal = report.Declined+1, err
		} else if err != nil {
			return report, fmt.Errorf("snapshot %d: %w", i, err)
		}
	}
	if report.Declined == len(snapshots) {
		return report, fmt.Errorf("the encoder took no snapshot: %w", refusal)
	}
	err := checkStateless(ctx, host, snapshots, states)
	if err == nil {
		report.Bytes, err = meanPayload(host.Codec(), states)
	}
	if err == nil {
		report.LearnedBytes, err = meanPayload(learned.New(), snapshots)
	}
	if err == nil {
		err = checkDamaged(ctx, host, snapshots, states)
	}
	return report, err
}

func checkStateless(ctx context.Context, host *plugins.Host, snapshots, states [][]byte) error {
	for i, state := range slices.Backward(states) {
		// The join comes first, so that it follows the split of another snapshot.
		joined, err := host.Unpack(ctx, state)
		if err != nil || !bytes.Equal(joined, snapshots[i]) {
			return fmt.Errorf("snapshot %d does not come back from its fields alone: %w", i, errors.Join(plugins.ErrWrongAnswer, err))
		}
		if again, err := host.Pack(ctx, snapshots[i]); !bytes.Equal(again, state) {
			return fmt.Errorf("snapshot %d splits into other fields the second time: %w", i, errors.Join(plugins.ErrWrongAnswer, err))
		}
	}
	return nil
}

func checkDamaged(ctx context.Context, host *plugins.Host, snapshots, states [][]byte) error {
	random := rand.New(rand.NewPCG(1, 2))
	for range damaged {
		i := random.IntN(len(snapshots))
		bad, how := damage(random, snapshots[i])
		if _, err := host.Pack(ctx, bad); err != nil && !errors.Is(err, plugins.ErrDeclined) {
			return fmt.Errorf("snapshot %d, %s: %w", i, how, err)
		}
		bad, how = damage(random, states[i])
		if _, err := host.Unpack(ctx, bad); errors.Is(err, plugins.ErrUnavailable) || ctx.Err() != nil {
			return fmt.Errorf("the fields of snapshot %d, %s: %w", i, how, errors.Join(err, ctx.Err()))
		}
	}
	return nil
}

func damage(random *rand.Rand, good []byte) (bad []byte, how string) {
	at := random.IntN(len(good) + 1)
	switch {
	case at == len(good) || random.IntN(8) == 0:
		return append(slices.Clone(good), 0), "with a zero byte appended"
	case random.IntN(4) == 0:
		return good[:at], fmt.Sprintf("cut to %d bytes", at)
	}
	bad = slices.Clone(good)
	bad[at] ^= byte(1 + random.IntN(255))
	return bad, fmt.Sprintf("with byte %d set to %#02x", at, bad[at])
}

func meanPayload(c codec.Codec, states [][]byte) (float64, error) {
	var baselines [lag]codec.Baseline
	var payload []byte
	total := 0
	for i, state := range states {
		base := &baselines[i%lag]
		var memo codec.Memo
		var err error
		payload, memo, err = c.Encode(payload[:0], *base, state)
		if err != nil {
			return 0, fmt.Errorf("coding snapshot %d: %w", i, err)
		}
		base.Release()
		*base, total = codec.Baseline{State: state, Memo: memo}, total+len(payload)
	}
	return float64(total) / float64(len(states)), nil
}
