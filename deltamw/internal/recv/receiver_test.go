package recv

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/internal/env/envtest"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/session"
	"github.com/tickdelta/tickdelta/deltamw/internal/store"
	"github.com/tickdelta/tickdelta/deltamw/internal/terms"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

// rig is a Receiver of version 2 whose peer is the test. Snapshot n has tick n, and all is raw.
type rig struct {
	*envtest.World
	t        *testing.T
	inbox    Inbox
	session  *session.Session
	receiver *Receiver
	// refusal is what the game's hook returns.
	refusal error
}

func newRig(t *testing.T) *rig {
	r := &rig{World: envtest.New(t), t: t}
	r.inbox = NewInbox(r.Env)
	r.session = session.New(r.Env, envtest.Agree(r.Catalog(2, codec.Raw())), 1, 2)
	r.receiver = New(r.Env, r.session, &r.inbox, Hooks{
		Install: func(report.Message) error { return r.refusal },
		Refused: func(_ uint16, err error) { t.Error(err) },
	})
	t.Cleanup(func() {
		r.receiver.Close()
		r.inbox.Clear()
		testkit.WantEqual(t, "memory after Close", r.Account.Used(), 0)
	})
	return r
}

// snapshot delivers one of stream 1 that must follow some messages. It opens an epoch if it is its own base.
func (r *rig) snapshot(epoch, target, base, after uint64) {
	r.t.Helper()
	state := fmt.Append(nil, "S", target)
	id := wire.Identity{
		Stream: 1, Keep: true, Full: base == target, Target: target, Base: base, Epoch: epoch,
		Order: after, Tick: uint32(target), Format: terms.Raw.ID,
	}
	checksum := r.session.In.Checksum(wire.Sum(state), &id, state)
	head := id.AppendStandaloneHead(nil, checksum)
	if !id.Full {
		head = id.AppendShortHead(nil, uint32(base), checksum)
	}
	_, _, err := r.receiver.HandleSnapshot(envtest.Frames(2, append(head, state...))[0])
	testkit.NoError(r.t, err)
}

// block delivers one that holds the message of a delivery number.
func (r *rig) block(number, order uint64) error {
	var messages codec.Block
	messages.Add(0, 0, fmt.Append(nil, "M", order))
	payload := append([]byte{0}, messages.Bytes...)
	key := &r.session.In
	checksum := key.BlockChecksum(key.BlockSum(&messages, order, terms.Raw.ID, payload), number)
	_, _, err := r.receiver.HandleBlock(envtest.Frames(2, wire.Block{Number: number, Checksum: checksum, Payload: payload}.Append(nil))[0])
	return err
}

func (r *rig) wantTaken(want string) {
	r.t.Helper()
	var got []string
	for d, ok := r.inbox.Take(); ok; d, ok = r.inbox.Take() {
		got = append(got, string(d.Bytes))
		d.Release()
	}
	testkit.WantEqual(r.t, "taken", fmt.Sprint(got), "["+want+"]")
}

func (r *rig) riders() (all []wire.Rider) {
	for riders := r.receiver.TakeRiders(nil, envtest.PacketSize); len(riders) > 0; {
		var rider wire.Rider
		rider, riders = riders.Next()
		all = append(all, rider)
	}
	return all
}

func (r *rig) aloneIn() time.Duration { return r.receiver.RidersAloneAt().Sub(r.Now()) }

func TestTheOpeningIsAckedAtOnceAndADeltaWaitsForARide(t *testing.T) {
	r := newRig(t)
	r.snapshot(8, 8, 8, 0)
	testkit.WantEqual(t, "the wait for the opening's ack", r.aloneIn(), 0)
	r.riders()
	for range 2 {
		r.Advance(30 * time.Millisecond)
		r.receiver.NoteCarrier()
	}
	r.snapshot(8, 9, 8, 0)
	testkit.WantEqual(t, "the wait for a delta's", r.aloneIn(), r.session.AckDelay())
	r.Advance(2 * wire.AckDelayStep)
	testkit.WantEqual(t, "the ack", r.riders()[0], wire.Rider{Kind: wire.KindShortAck, Stream: 1, Low: 9, Delay: 2 * wire.AckDelayStep})

	r.snapshot(8, 10, 9, 0)
	r.receiver.HandleHurry()
	testkit.WantEqual(t, "the wait when hurried", r.aloneIn(), 0)
}

func TestADeltaWaitsForItsBaseAndThenAsksForAResync(t *testing.T) {
	r := newRig(t)
	r.snapshot(8, 8, 8, 0)
	r.snapshot(8, 12, 10, 0)
	r.wantTaken("S8")
	r.snapshot(8, 10, 8, 0)
	r.snapshot(8, 11, 8, 0)
	r.snapshot(8, 14, 13, 0)
	r.wantTaken("S12")
	testkit.WantEqual(t, "stale drops", r.Log.Drops[report.Stale], 1)

	r.RunFor(r.Limits.WaitingAge, r.receiver.RunTimers)
	request := testkit.Must(envtest.Packet(2, r.session.Control.Pack)[0].Resync())
	testkit.WantEqual(t, "the request", request, wire.Resync{Stream: 1, Base: 13})
}

func TestTheShortBaseOfADeltaWraps(t *testing.T) {
	r := newRig(t)
	const first = 1<<16 - 2
	r.snapshot(first, first, first, 0)
	for target := uint64(first + 1); target < first+5; target++ {
		r.snapshot(first, target, target-1, 0)
	}
	r.snapshot(first, first+5000, first+4, 0)
	testkit.WantEqual(t, "installs", r.Counters.Installed, 6)
}

func TestABlockCountsOnlyAtItsPlaceInTheStream(t *testing.T) {
	r := newRig(t)
	testkit.NoError(t, r.block(0, 0), r.block(0, 0))
	testkit.WantError(t, r.block(1, 2), wire.ErrChecksum)
	testkit.NoError(t, r.block(1, 1))
	receipt := testkit.Must(envtest.Packet(2, r.receiver.PackAnswers)[0].Receipt())
	testkit.WantEqual(t, "the receipt", receipt, wire.Receipt{Arrived: 1, Next: 1, Broken: true})

	testkit.NoError(t, r.receiver.HandleRestart(wire.Restart{Number: 5, First: 2}), r.block(6, 2))
	r.wantTaken("M0")
	testkit.NoError(t, r.receiver.HandleRestart(wire.Restart{Number: 31, First: 0}), r.block(32, 0), r.block(33, 1))
	testkit.NoError(t, r.receiver.HandleRestart(wire.Restart{Number: 31, First: 0}), r.block(34, 2))
	r.wantTaken("M1 M2")
}

func TestThePiecesOfABlockHaveABound(t *testing.T) {
	r := newRig(t)
	var err error
	for piece := (wire.Piece{Data: make([]byte, 1000)}); err == nil; piece.Number++ {
		testkit.WantBetween(t, "memory", r.Account.Used(), 0, 3*r.Limits.Incoming)
		err = r.receiver.HandlePiece(piece)
	}
	testkit.WantError(t, err, report.ErrTooLarge, "Limits.Snapshot")
	testkit.WantEqual(t, "memory", r.Account.Used(), 0)
}

func TestAReceiptWaitsUnlessTheSendersQueueFills(t *testing.T) {
	r := newRig(t)
	testkit.NoError(t, r.block(0, 0))
	r.wantTaken("M0")
	testkit.WantEqual(t, "the wait", r.aloneIn(), r.session.ReceiptDelay())
	r.session.PeerQueue = 4 * terms.MessageCost
	testkit.WantEqual(t, "the wait for a small queue", r.aloneIn(), 0)
	testkit.WantEqual(t, "the receipt", r.riders()[0], wire.Rider{Kind: wire.KindShortReceipt, Low: 1})
}

func TestSnapshotsWaitBehindTheirMessagesWithinABound(t *testing.T) {
	r := newRig(t)
	r.snapshot(1, 1, 1, 0)
	r.snapshot(1, 2, 1, 1)
	r.snapshot(1, 3, 2, 2)
	testkit.NoError(t, r.block(0, 0))
	r.wantTaken("M0 S2")
	for target := uint64(4); target < 100; target++ {
		r.snapshot(1, target, target-1, target)
	}
	testkit.WantEqual(t, "snapshots that wait", r.receiver.gated, maxGated)
	testkit.NoError(t, r.block(1, 1))
	r.wantTaken("M1 S3")
}

func TestInputsAreHandedOverOnceAndARefusedOneComesAgain(t *testing.T) {
	r := newRig(t)
	run := func(first, last uint64) error {
		inputs := wire.Inputs{Stream: 1, First: first}
		var before wire.Input
		for n := first; n <= last; n++ {
			next := wire.Input{Bytes: fmt.Append(nil, "I", n)}
			inputs.Entries = next.AppendAfter(inputs.Entries, before)
			before = next
		}
		return r.receiver.HandleInputs(inputs)
	}
	testkit.NoError(t, run(1, 2), run(1, 1))
	r.refusal = errors.New("busy")
	testkit.WantError(t, run(1, 3), report.ErrRefused)
	testkit.WantEqual(t, "the ack", r.riders()[0].Low, 2)
	r.refusal = nil
	testkit.NoError(t, run(2, 4), run(9, 10), run(5, 9))
	r.wantTaken("I1 I2 I3 I4 I9 I10")
}

func TestAClosureEndsOnlyTheLifeThatItNames(t *testing.T) {
	r := newRig(t)
	closure := wire.Closure{Stream: 1, Bound: 10}
	r.snapshot(8, 8, 8, 0)
	r.wantTaken("S8")
	testkit.NoError(t, r.receiver.HandleCloseStream(closure))
	testkit.WantEqual(t, "memory", r.Account.Used(), 0)
	r.snapshot(9, 9, 9, 0)
	r.wantTaken("")

	r.snapshot(10, 10, 10, 0)
	testkit.NoError(t, r.receiver.HandleCloseStream(closure))
	r.snapshot(10, 11, 10, 0)
	r.wantTaken("S11")
	testkit.WantEqual(t, "answers", len(envtest.Packet(2, r.session.Control.Pack)), 2)
}

func TestABreakIsReportedOnceBetweenTheMessagesOfTwoSessions(t *testing.T) {
	r := newRig(t)
	testkit.NoError(t, r.block(0, 0))
	testkit.WantEqual(t, "broken", r.inbox.Restart(false), true)
	testkit.WantEqual(t, "the break before the old message", r.inbox.TakeBreak(), false)
	r.wantTaken("M0")
	testkit.WantEqual(t, "the break after it, twice", [2]bool{r.inbox.TakeBreak(), r.inbox.TakeBreak()}, [2]bool{true, false})
	testkit.WantEqual(t, "taken in the new session", r.inbox.taken, 0)
}

func TestAMessageThatFindsNoMemoryShedsBaselinesBeforeItIsRefused(t *testing.T) {
	r := newRig(t)
	r.Account = store.NewAccount(store.Footprint(1), nil)
	r.snapshot(8, 8, 8, 0)
	r.wantTaken("S8")
	testkit.NoError(t, r.block(0, 0))
	testkit.WantEqual(t, "baselines", len(r.receiver.byID[1].held), 0)
	testkit.WantError(t, r.block(1, 1), report.ErrMemory)
}
