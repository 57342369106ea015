package replay

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
	"github.com/tickdelta/tickdelta/internal/demoworld"
	"github.com/tickdelta/tickdelta/internal/trace"
)

func match(ticks int) []Step {
	world := demoworld.New(1, 40)
	steps := make([]Step, ticks)
	for i := range steps {
		world.Step()
		state := world.AppendBytes(nil)
		steps[i] = Step{At: time.Duration(i) * 5 * time.Millisecond, State: state, RawBytes: len(state)}
	}
	return steps
}

func TestEveryTransportConvergesOnABadNetwork(t *testing.T) {
	for _, name := range Transports() {
		t.Run(name, func(t *testing.T) {
			if name == "kcp" && !fecWorks {
				t.Skip("kcp-go's FEC panics on 32-bit systems")
			}
			t.Parallel()
			network := Network{Transport: name, RTT: 20 * time.Millisecond, Loss: 0.05, Duplicate: 0.05, Jitter: 2 * time.Millisecond}
			if overTCP(name) {
				network = Network{Transport: name, RTT: network.RTT}
			}
			r, err := Run(t.Context(), Options{Network: network, Codec: learned.New(), Steps: match(60)})
			if err != nil || !r.Converged || r.Published != 60 || r.Installed < 1 || r.Installed > 60 || r.Fulls < 1 {
				t.Fatalf("%+v, %v", r, err)
			}
			if r.MessageBytes == 0 || r.MessageBytes > r.RawBytes/2 || r.WireBytes <= r.MessageBytes || r.AgeP50MS < 10 {
				t.Errorf("%+v", r)
			}
		})
	}
}

func TestSingleStepHasAnAge(t *testing.T) {
	r, err := Run(t.Context(), Options{Network: Network{Transport: "udp", RTT: 20 * time.Millisecond}, Codec: codec.Raw(), Steps: match(1)})
	if err != nil || r.Installed != 1 || r.AgeP99MS < 10 || r.MessageBytes < r.RawBytes {
		t.Errorf("%+v, %v", r, err)
	}
}

func TestOversizedFrameIsNamed(t *testing.T) {
	steps := append(match(2), Step{State: make([]byte, 2<<20)})
	r, err := Run(t.Context(), Options{Network: Network{Transport: "udp"}, Codec: codec.Raw(), Steps: steps})
	if !errors.Is(err, deltamw.ErrTooLarge) || !strings.Contains(err.Error(), "frame 2") || r.Converged {
		t.Errorf("%+v, %v", r, err)
	}
}

func TestCancellingEndsARun(t *testing.T) {
	steps := match(2)
	steps[1].At = time.Hour
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r, err := Run(ctx, Options{Network: Network{Transport: DefaultTransport()}, Codec: codec.Raw(), Steps: steps, Progress: func(Result) { cancel() }})
	if !errors.Is(err, context.Canceled) || r.Published != 1 || r.Converged {
		t.Errorf("%+v, %v", r, err)
	}
}

func TestLedgerCatchesEachKindOfMismatch(t *testing.T) {
	steps := []Step{{State: []byte("a")}, {State: []byte("b")}, {State: []byte("c")}, {State: []byte("d")}}
	for want, msg := range map[string]deltamw.Message{
		"frame 2: the bytes differ":       {Tick: 2, Bytes: []byte("x")},
		"frame 0: it came after frame 1":  {Tick: 0, Bytes: []byte("a")},
		"frame 3: it was never published": {Tick: 3, Bytes: []byte("d")},
	} {
		book := newLedger(steps)
		for range 3 {
			book.publish(time.Time{})
		}
		for _, m := range []deltamw.Message{{Tick: 1, Bytes: []byte("b")}, msg} {
			if err := book.install(m); err != nil {
				t.Fatal(err)
			}
			book.receive(m, time.Time{})
		}
		var r Result
		book.count(&r)
		if r.Mismatches != 1 || r.FirstMismatch != want || r.Converged {
			t.Errorf("want %q: %+v", want, r)
		}
	}
}

func TestAgeIsSampledAtEachTickFromTheFirstInstall(t *testing.T) {
	book := newLedger(make([]Step, 102))
	for i := range 102 {
		now := time.Time{}.Add(time.Duration(i) * 10 * time.Millisecond)
		book.publish(now)
		// Each state takes a tick and a half, until the link dies five ticks before the end.
		if i >= 1 && i < 97 {
			book.receive(deltamw.Message{Tick: uint32(i - 1)}, now.Add(5*time.Millisecond))
		}
	}
	var r Result
	book.rankAges(&r)
	if r != (Result{AgeP50MS: 20, AgeP99MS: 50, AgeP99FirstHalfMS: 20, AgeP99SecondHalfMS: 60}) {
		t.Errorf("%+v", r)
	}
}

func TestScriptTiming(t *testing.T) {
	const ms = time.Millisecond
	frames := []trace.Frame{{Time: 500 * ms}, {Time: 530 * ms}, {Time: 100 * ms}, {Time: time.Hour}}
	for tick, want := range map[time.Duration][]time.Duration{
		0:      {0, 30 * ms, 30 * ms, 30*ms + maxPause},
		5 * ms: {0, 5 * ms, 10 * ms, 15 * ms},
	} {
		steps, err := Script(frames, make([][]byte, 4), tick)
		if err != nil || !slices.EqualFunc(steps, want, func(s Step, at time.Duration) bool { return s.At == at }) {
			t.Errorf("tick %v: %v, %v", tick, steps, err)
		}
	}
	if _, err := Script(make([]trace.Frame, 2), make([][]byte, 2), 0); err == nil || !strings.Contains(err.Error(), "--tick") {
		t.Error(err)
	}
}
