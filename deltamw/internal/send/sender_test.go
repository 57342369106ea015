package send

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/internal/env/envtest"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/session"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
)

// repeats is a codec that compresses a state of one repeated byte, whatever the baseline.
type repeats struct{ codec.Codec }

func (repeats) Name() string { return "repeats" }

func (repeats) Encode(dst []byte, _ codec.Baseline, target []byte) ([]byte, codec.Memo, error) {
	if len(target) > 0 && bytes.Count(target, target[:1]) == len(target) {
		target = target[:1]
	}
	return append(dst, target...), nil, nil
}

// rig is a Sender of version 2 whose peer is the test.
type rig struct {
	*envtest.World
	t       *testing.T
	sender  *Sender
	session *session.Session
}

func newRig(t *testing.T, options Options) *rig {
	r := &rig{World: envtest.New(t), t: t}
	options.Catalog = r.Catalog(2, repeats{})
	r.sender = New(r.Env, options)
	r.session = session.New(r.Env, envtest.Agree(options.Catalog), 0, 2)
	r.session.NoteHeard()
	r.sender.Open(r.session)
	t.Cleanup(func() {
		r.sender.Close()
		testkit.WantEqual(t, "memory after Close", r.Account.Used(), 0)
		c := r.sender.common
		testkit.WantEqual(t, "the streams' totals", [4]int{c.candidateMemory, c.candidateMemos, c.cutBytes, c.pipelining}, [4]int{})
	})
	return r
}

func (r *rig) submit(stream uint16, delivery uint8, state []byte) error {
	if err := r.sender.Admit(stream, delivery, len(state)); err != nil {
		return err
	}
	stored := store.NewState(state)
	defer stored.Release()
	return r.sender.Accept(stream, delivery, Submission{State: stored})
}

// offer submits a small state, and returns what leaves at once.
func (r *rig) offer(stream uint16, delivery uint8) []wire.Frame {
	r.t.Helper()
	testkit.NoError(r.t, r.submit(stream, delivery, make([]byte, 100)))
	return r.sent(0)
}

// sent returns the messages of the next while, during which the peer is heard.
func (r *rig) sent(d time.Duration) (frames []wire.Frame) {
	r.RunFor(d, func() {
		r.session.NoteHeard()
		r.sender.RunTimers()
		before := len(frames)
		frames = append(frames, envtest.Packet(2, r.session.Control.Pack)...)
		for _, lane := range []transport.Lane{transport.Unreliable, transport.Reliable} {
			frames = append(frames, envtest.Packet(2, func(p *wire.Packer) { r.sender.PackStreams(lane, p) })...)
		}
		frames = append(frames, envtest.Packet(2, r.sender.PackEvery)...)
		if len(frames) > before {
			r.Poke()
		}
	})
	return frames
}

func (r *rig) ack(stream uint16, target uint64) {
	r.t.Helper()
	testkit.NoError(r.t, r.sender.HandleShortAck(wire.Rider{Stream: stream, Low: target}))
}

// want compares messages with their description, in which D3(1) is a delta from snapshot 1 to 3.
func (r *rig) want(frames []wire.Frame, want string) {
	r.t.Helper()
	var got []string
	for _, frame := range frames {
		if frame.Kind != wire.KindPing {
			got = append(got, describe(frame))
		}
	}
	testkit.WantEqual(r.t, "messages", fmt.Sprint(got), "["+want+"]")
}

func describe(frame wire.Frame) string {
	switch frame.Kind {
	case wire.KindSnapshot:
		s := testkit.Must(frame.Snapshot())
		if s.BaseBits == 0 {
			return fmt.Sprintf("S%d", s.Target)
		}
		return fmt.Sprintf("D%d(%d)", s.Base+s.Target, s.Base)
	case wire.KindBlock, wire.KindNamedBlock:
		return fmt.Sprintf("block%d", testkit.Must(frame.Block()).Number)
	case wire.KindRestart:
		return fmt.Sprintf("restart@%d", testkit.Must(frame.Restart()).First)
	case wire.KindCloseStream:
		return fmt.Sprintf("close<%d", testkit.Must(frame.Closure()).Bound)
	case wire.KindInputs:
		return fmt.Sprintf("inputs@%d", testkit.Must(frame.Inputs()).First)
	}
	return map[wire.Kind]string{wire.KindProbe: "probe", wire.KindReceiptProbe: "probe", wire.KindShard: "shard"}[frame.Kind]
}

func TestOnlyAnAckOfWhatWasSentMovesTheBaseline(t *testing.T) {
	r := newRig(t, Options{})
	r.want(r.offer(1, wire.Latest), "S1")
	r.want(r.offer(1, wire.Latest), "")
	r.ack(1, 1)
	r.want(r.sent(0), "D2(1)")
	r.ack(1, 3)
	r.want(r.offer(1, wire.Latest), "D3(1)")
	r.ack(1, 3)
	r.ack(1, 2)
	r.want(r.offer(1, wire.Latest), "D4(3)")
	testkit.WantError(t, r.sender.HandleShortAck(wire.Rider{Stream: 9}), wire.ErrMalformed, "stream 9")
}

func TestDatagramsWaitForNoAckAndAreNeverRepeated(t *testing.T) {
	r := newRig(t, Options{})
	r.want(r.offer(1, wire.Arrival), "S1")
	r.want(r.offer(1, wire.Arrival), "S2")
	r.ack(1, 1)
	r.want(r.offer(1, wire.Arrival), "D3(1)")
	for _, frame := range r.sent(2 * time.Second) {
		testkit.WantEqual(t, "message", describe(frame), "probe")
	}
}

func TestAChainNamesTheLastSnapshotAndStartsOverWhenThePeerLacksOne(t *testing.T) {
	r := newRig(t, Options{Chained: true})
	r.Lanes.Unreliable = 0
	r.offer(1, wire.Latest)
	r.ack(1, 1)
	r.want(r.offer(1, wire.Latest), "D2(1)")
	r.want(r.offer(1, wire.Latest), "D3(2)")
	testkit.NoError(t, r.sender.HandleResync(wire.Resync{Stream: 1, Base: 2}))
	r.want(r.sent(0), "S4")
	testkit.WantEqual(t, "resyncs", r.Log.Resyncs[report.MissingBaseline], 1)
}

func TestParityFollowsThePeersReport(t *testing.T) {
	r := newRig(t, Options{})
	for _, c := range []struct{ loss, shards int }{{0, 3}, {13, 4}, {255, 6}, {0, 3}} {
		testkit.NoError(t, r.sender.HandleLoss(c.loss), r.submit(1, wire.Arrival, testkit.Noise(1, 3000)))
		testkit.WantEqual(t, fmt.Sprint("shards at a loss of ", c.loss), len(r.sent(0)), c.shards)
	}
}

func TestInputsRepeatUntilTheyAreAcked(t *testing.T) {
	r := newRig(t, Options{Redundant: []uint16{1}})
	r.want(r.offer(1, wire.Arrival), "inputs@1")
	r.want(r.offer(1, wire.Arrival), "inputs@1")
	r.ack(1, 1)
	r.ack(1, 9)
	r.want(r.offer(1, wire.Arrival), "inputs@2")
	r.ack(1, 3)
	r.want(r.sent(time.Minute), "")
}

func TestMessagesRestartAtTheFirstThatHasNotArrived(t *testing.T) {
	r := newRig(t, Options{})
	for n := range 3 {
		r.want(r.offer(1, wire.Every), fmt.Sprint("block", n))
	}
	testkit.WantError(t, r.sender.HandleReceipt(wire.Receipt{Arrived: 4}), wire.ErrMalformed, "of 3 sent")
	broken := wire.Receipt{Arrived: 1, Next: 1, Broken: true}
	testkit.NoError(t, r.sender.HandleReceipt(broken))
	r.want(r.sent(0), "restart@1 block4")
	testkit.NoError(t, r.sender.HandleReceipt(broken))
	r.want(r.sent(100*time.Millisecond), "")

	testkit.NoError(t, r.sender.HandleShortReceipt(wire.Rider{Low: 3}))
	testkit.WantEqual(t, "flushed", testkit.Must(r.sender.Flushed()), true)
	r.want(r.sent(time.Minute), "")
}

func TestAfterReattachingMessagesWaitToLearnWhatHasArrived(t *testing.T) {
	r := newRig(t, Options{})
	r.offer(1, wire.Every)
	r.offer(1, wire.Every)
	r.Advance(time.Second)
	r.sender.Reattach()
	r.want(r.sent(0), "probe")
	testkit.NoError(t, r.sender.HandleReceipt(wire.Receipt{Arrived: 1, Next: 1, Stamp: r.Stamp()}))
	r.want(r.sent(0), "restart@1 block3")
}

func TestAReusedIDWaitsForItsClosureAndGoesOnWithHigherNumbers(t *testing.T) {
	r := newRig(t, Options{})
	r.offer(1, wire.Latest)
	r.sender.CloseStream(1)
	r.want(r.offer(1, wire.Arrival), "close<2")
	testkit.NoError(t, r.sender.HandleStreamClosed(wire.Closure{Stream: 1, Bound: 1}))
	r.want(r.sent(600*time.Millisecond), "close<2")
	testkit.NoError(t, r.sender.HandleStreamClosed(wire.Closure{Stream: 1, Bound: 2}))
	r.want(r.sent(0), "S2")
}

func TestAPeerThatIsHeardButAcksNothingIsAStall(t *testing.T) {
	for _, delivery := range []uint8{wire.Latest, wire.Arrival, wire.Every} {
		r := newRig(t, Options{})
		r.offer(1, delivery)
		r.sent(r.Limits.Stall - time.Second)
		testkit.NoError(t, r.Log.Failure)
		for range 3 {
			r.Advance(time.Second)
			r.session.NoteHeard()
			r.sender.RunTimers()
		}
		testkit.WantError(t, r.Log.Failure, report.ErrStalled)
	}
}

func TestStreamsThatWereRefusedForMemoryTakeTurns(t *testing.T) {
	r := newRig(t, Options{})
	r.Account = store.NewAccount(3*1024+128, nil)
	state := make([]byte, 1024)
	testkit.NoError(t, r.submit(1, wire.Latest, nil), r.submit(2, wire.Latest, nil))
	r.Account.Charge(3 * 1024)
	testkit.WantError(t, r.submit(2, wire.Latest, state), report.ErrMemory)
	r.Account.Charge(-1024)
	testkit.WantError(t, r.submit(1, wire.Latest, state), report.ErrMemory)
	testkit.NoError(t, r.submit(2, wire.Latest, state))
	r.Account.Charge(-2 * 1024)
}
