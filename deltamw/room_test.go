package deltamw_test

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/fields"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/crowdtest"
	"github.com/tickdelta/tickdelta/internal/demoworld"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

const roomStream = crowdtest.Stream

// counted counts what a codec is asked to do.
type counted struct {
	codec.Structured
	checks, narrows, encodes *atomic.Int64
}

func countCalls(c codec.Structured) counted {
	return counted{c, new(atomic.Int64), new(atomic.Int64), new(atomic.Int64)}
}

func (c counted) Check(state []byte) error {
	c.checks.Add(1)
	return c.Structured.Check(state)
}

func (c counted) Encode(dst []byte, base codec.Baseline, target []byte) ([]byte, codec.Memo, error) {
	c.encodes.Add(1)
	return c.Structured.Encode(dst, base, target)
}

func (c counted) Agree(peer []byte) (codec.Agreed, error) {
	agreed, err := c.Structured.Agree(peer)
	c.Structured = agreed
	return countedPart{c, agreed}, err
}

type countedPart struct {
	counted
	part codec.Agreed
}

func (c countedPart) Narrow(dst, state []byte) ([]byte, error) {
	c.narrows.Add(1)
	return c.part.Narrow(dst, state)
}

func (c countedPart) Widen(dst, state []byte, limit int) ([]byte, error) {
	return c.part.Widen(dst, state, limit)
}

func only(c codec.Codec) deltamw.Config { return deltamw.Config{Codecs: []codec.Codec{c}} }

// arena is a crowd that watches the demo world. Each state that a client installs is checked.
type arena struct {
	*crowdtest.Crowd
	t         *testing.T
	world     *demoworld.World
	published map[uint32][]byte
	newest    []byte
}

func newArena(t *testing.T) *arena {
	a := &arena{Crowd: crowdtest.New(t), t: t, world: demoworld.New(1, 16), published: map[uint32][]byte{}}
	a.OnState = func(c *crowdtest.Client) {
		if !bytes.Equal(c.State, a.published[c.Tick]) {
			t.Fatalf("a client installed the wrong bytes for tick %d", c.Tick)
		}
	}
	return a
}

func (a *arena) fill(clients int, config deltamw.Config, network netsim.Config) {
	for range clients {
		a.Add(config, config, network)
	}
}

func (a *arena) play(ticks int) {
	for range ticks {
		a.world.Step()
		a.newest = a.world.AppendSnapshot(nil)
		a.published[a.Tick] = a.newest
		a.Check(a.Room.Publish(roomStream, a.Tick, a.newest))
		a.Step()
	}
}

func (a *arena) wantAllCurrent() {
	a.t.Helper()
	a.Settle()
	for i, c := range a.Clients {
		if !bytes.Equal(c.State, a.newest) {
			a.t.Errorf("client %d stopped at tick %d", i, c.Tick)
		}
	}
}

func TestRoomChecksOnceAndEncodesOncePerBaseline(t *testing.T) {
	a, mask := newArena(t), countCalls(fields.NewMask(demoworld.Schema()))
	for i := range 60 {
		// Version 1 acks every tick, so each lag has a baseline of its own.
		client := only(mask.Structured)
		client.MaxVersion = 1
		a.Add(only(mask), client, crowdtest.Lag(i%3))
	}
	a.play(30)
	mask.checks.Store(0)
	mask.encodes.Store(0)
	before := a.Stats()
	a.play(50)
	after := a.Stats()
	if checks, encodes := mask.checks.Load(), mask.encodes.Load(); checks != 50 || encodes != 3*50 || after.Encodes-before.Encodes != 3*50 {
		t.Errorf("50 ticks with three baselines took %d checks and %d encodes, of which Stats has %d", checks, encodes, after.Encodes-before.Encodes)
	}
	if deltas := after.Deltas - before.Deltas; deltas != 60*50 {
		t.Errorf("%d deltas went to 60 clients in 50 ticks", deltas)
	}
	a.wantAllCurrent()
}

func TestRoomSharesAMemoOnlyWhileHistoriesAreEqual(t *testing.T) {
	a := newArena(t)
	a.fill(20, deltamw.Config{}, crowdtest.Lag(1))
	a.play(40)
	if encodes := a.Stats().Encodes; encodes > 40 {
		t.Errorf("clients in step took %d encodes in 40 ticks", encodes)
	}
	lossy := crowdtest.Lag(1)
	lossy.Loss = 0.2
	for _, c := range a.Clients {
		a.Check(c.Up.Configure(lossy))
	}
	a.play(60)
	before := a.Stats().Encodes
	if a.play(10); a.Stats().Encodes-before < 150 {
		t.Errorf("20 clients that lost different acks took %d encodes in 10 ticks", a.Stats().Encodes-before)
	}
	a.wantAllCurrent()
}

func TestRoomGivesACrowdOneFullSnapshot(t *testing.T) {
	for name, ticking := range map[string]bool{"while ticking": true, "in a pause": false} {
		t.Run(name, func(t *testing.T) {
			a := newArena(t)
			a.play(5)
			a.fill(200, deltamw.Config{}, crowdtest.Lag(1))
			for a.Stats().Fulls.Total() == 0 {
				if ticking {
					a.play(1)
				} else {
					a.Step()
				}
			}
			if stats := a.Stats(); stats.Fulls.Of(deltamw.ReasonJoin) != 200 || stats.Encodes != 1 {
				t.Errorf("%d full snapshots took %d encodes", stats.Fulls.Total(), stats.Encodes)
			}
			a.wantAllCurrent()
		})
	}
}

func TestRoomCutsTheStateOnceForEachOlderSchema(t *testing.T) {
	types := demoworld.Schema().Types()
	noPickups, err := schema.New(types[:3]...)
	types[1].Fields = types[1].Fields[:3]
	oldest, err2 := schema.New(types[:2]...)
	a, mask := newArena(t), countCalls(fields.NewMask(demoworld.Schema()))
	a.Check(errors.Join(err, err2))
	a.OnState = nil
	schemas := []*schema.Schema{demoworld.Schema(), noPickups, oldest}
	for i := range 30 {
		a.Add(only(mask), only(fields.NewMask(schemas[i%3])), crowdtest.Lag(1))
	}
	a.play(30)
	mask.narrows.Store(0)
	mask.encodes.Store(0)
	if a.play(20); mask.narrows.Load() != 2*20 || mask.encodes.Load() != 3*20 {
		t.Errorf("20 ticks for three schemas took %d cuts and %d encodes", mask.narrows.Load(), mask.encodes.Load())
	}
	a.Settle()
	for i, c := range a.Clients {
		agreed, err := mask.Structured.Agree(fields.NewMask(schemas[i%3]).Schema())
		a.Check(err)
		if want, err := agreed.Narrow(nil, a.newest); err != nil || !bytes.Equal(c.State, want) {
			t.Errorf("client %d holds %d bytes, want %d; %v", i, len(c.State), len(want), err)
		}
	}
}

func TestRoomServesOnlyItsMembers(t *testing.T) {
	a := newArena(t)
	a.fill(4, deltamw.Config{}, crowdtest.Lag(1))
	a.play(20)
	leaves, closes := a.Clients[0], a.Clients[1]
	a.Check(a.Room.Join(leaves.Member))
	a.Room.Leave(leaves.Member)
	a.Room.Leave(leaves.Member)
	closes.End.Close()
	leftAt := a.Tick
	if a.play(20); a.Room.Len() != 2 || leaves.Tick != leftAt-1 || leaves.Member.Err() != nil {
		t.Errorf("%d members; the one that left before tick %d is at %d, with %v", a.Room.Len(), leftAt, leaves.Tick, leaves.Member.Err())
	}

	a.Clients = append(a.Clients[2:], leaves)
	a.Check(a.Room.Join(leaves.Member))
	a.wantAllCurrent()
	if fulls := leaves.Member.Stats().Fulls.Total(); fulls != 1 {
		t.Errorf("coming back made it %d full snapshots", fulls)
	}
}

func TestAMemberThatLeftBeforeItsHandshakeGetsItsOwnLastState(t *testing.T) {
	a := newArena(t)
	a.fill(2, deltamw.Config{}, netsim.Config{})
	a.play(10)
	slow := a.Add(deltamw.Config{}, deltamw.Config{}, crowdtest.Lag(3))
	a.Room.Leave(slow.Member)
	last := a.newest
	// The others keep needing full snapshots of newer states, with the same codec.
	for range 40 {
		a.Clients[0].Member.Reset(roomStream)
		a.play(1)
	}
	if !bytes.Equal(slow.State, last) {
		t.Errorf("it holds tick %d", slow.Tick)
	}
}

func TestRoomErrorNamesThoseThatRefusedAndTheRestAreServed(t *testing.T) {
	a := newArena(t)
	a.fill(3, deltamw.Config{}, netsim.Config{})
	small := a.Add(deltamw.Config{}, deltamw.Config{Limits: deltamw.Limits{Snapshot: 100}}, netsim.Config{})
	a.Settle()
	a.newest = a.world.AppendSnapshot(nil)
	a.published[7] = a.newest

	err := a.Room.Publish(roomStream, 7, a.newest)
	failure, ok := testkit.AsType[*deltamw.RoomError](err)
	if !ok || len(failure.Failed) != 1 || failure.Failed[small.Member] == nil ||
		!errors.Is(err, deltamw.ErrTooLarge) || !strings.Contains(err.Error(), "Limits.Snapshot") {
		t.Fatal(err)
	}
	a.Room.Leave(small.Member)
	if err := a.Room.Join(small.Member); !errors.Is(err, deltamw.ErrTooLarge) || a.Room.Len() != 4 {
		t.Errorf("joining again gave %v and %d members", err, a.Room.Len())
	}
	a.Clients = a.Clients[:3]
	a.wantAllCurrent()
}

func TestAStateThatAllRefuseIsNotKeptForNewcomers(t *testing.T) {
	a, config := newArena(t), only(fields.New(demoworld.Schema()))
	a.fill(3, config, netsim.Config{})
	a.play(10)
	for range 3 {
		if err := a.Room.Publish(roomStream, a.Tick, []byte("not of the schema")); !errors.Is(err, schema.ErrMalformed) {
			t.Fatal(err)
		}
	}
	a.fill(1, config, netsim.Config{})
	a.wantAllCurrent()
}

func TestALoneMembersLimitKeepsNoStateFromNewcomers(t *testing.T) {
	a := newArena(t)
	a.play(1)
	a.Add(deltamw.Config{}, deltamw.Config{Limits: deltamw.Limits{Snapshot: 100}}, netsim.Config{})
	a.Settle()
	a.world.Step()
	a.newest = a.world.AppendSnapshot(nil)
	a.published[7] = a.newest
	if err := a.Room.Publish(roomStream, 7, a.newest); !errors.Is(err, deltamw.ErrTooLarge) {
		t.Fatal(err)
	}
	a.Clients = nil
	a.fill(1, deltamw.Config{}, netsim.Config{})
	a.wantAllCurrent()
}

// remembering is a codec that counts its memos that are not released.
type remembering struct {
	codec.Structured
	live *atomic.Int64
}

type liveMemo struct{ live *atomic.Int64 }

func (liveMemo) Size() int  { return 1 }
func (m liveMemo) Release() { m.live.Add(-1) }

func (r remembering) Encode(dst []byte, base codec.Baseline, target []byte) ([]byte, codec.Memo, error) {
	payload, _, err := r.Structured.Encode(dst, codec.Baseline{State: base.State}, target)
	r.live.Add(1)
	return payload, liveMemo{r.live}, err
}

func TestARoomThatSeldomPublishesForgetsItsVisitors(t *testing.T) {
	a, mask := newArena(t), remembering{fields.NewMask(demoworld.Schema()), new(atomic.Int64)}
	member := a.Add(only(mask), only(mask.Structured), netsim.Config{}).Member
	a.play(10)
	var lobby deltamw.Room
	a.Check(lobby.Publish(roomStream, a.Tick-1, a.newest))
	for range 100 {
		a.Room.Leave(member)
		a.Check(lobby.Join(member))
		a.Step()
		lobby.Leave(member)
		a.Check(a.Room.Join(member))
		a.play(1)
	}
	if live := mask.live.Load(); live == 0 || live > 15 {
		t.Errorf("%d memos are held after 100 visits", live)
	}
	a.wantAllCurrent()
}

func TestPublishEachGivesEveryMemberItsOwnState(t *testing.T) {
	a := newArena(t)
	a.fill(40, deltamw.Config{}, netsim.Config{Loss: 0.1, Delay: 50 * time.Millisecond})
	a.play(10)
	a.OnState = nil
	errNoView, own := errors.New("no view"), []byte("bytes that the game keeps")
	for tick := range uint32(30) {
		err := a.Room.PublishEach(roomStream, tick, func(dst []byte, member deltamw.Member) ([]byte, error) {
			switch member {
			case a.Clients[0].Member:
				return nil, errNoView
			case a.Clients[1].Member:
				return own, nil
			}
			return fmt.Appendf(dst, "%p at %d", member, tick), nil
		})
		if failure, ok := testkit.AsType[*deltamw.RoomError](err); !ok || len(failure.Failed) != 1 || !errors.Is(err, errNoView) {
			t.Fatal(err)
		}
		a.Step()
	}
	late := a.Add(deltamw.Config{}, deltamw.Config{}, netsim.Config{})
	a.Settle()
	for i, c := range a.Clients[2:40] {
		if want := fmt.Sprintf("%p at 29", c.Member); string(c.State) != want {
			t.Errorf("client %d holds %q, want %q", i+2, c.State, want)
		}
	}
	if string(a.Clients[1].State) != "bytes that the game keeps" || !bytes.Equal(own, a.Clients[1].State) {
		t.Errorf("the game's bytes are %q, and arrived as %q", own, a.Clients[1].State)
	}
	if late.State != nil {
		t.Error("a newcomer got the common state from before the views")
	}
}

// meeting is a codec whose next Encode returns only once another has begun.
type meeting struct {
	codec.Codec
	armed   *atomic.Int32
	arrived *sync.WaitGroup
}

func (m meeting) Encode(dst []byte, base codec.Baseline, target []byte) ([]byte, codec.Memo, error) {
	m.meet()
	return m.Codec.Encode(dst, base, target)
}

func (m meeting) arm() {
	m.arrived.Add(2)
	m.armed.Store(2)
}

func (m meeting) meet() {
	if m.armed.Add(-1) >= 0 {
		m.arrived.Done()
		m.arrived.Wait()
	}
}

// On a single goroutine this test would never end.
func TestRoomSpreadsTheWorkForSingleClientsOverCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	a, m := newArena(t), meeting{fields.New(demoworld.Schema()), new(atomic.Int32), new(sync.WaitGroup)}
	for i := range 8 {
		a.Add(only(m), only(m), crowdtest.Lag(i/4))
	}
	a.play(30)
	m.arm()
	a.play(1)
	a.wantAllCurrent()

	m.arm()
	a.Check(a.Room.PublishEach(2, 0, func(dst []byte, _ deltamw.Member) ([]byte, error) {
		m.meet()
		return dst, nil
	}))
}

func TestARoomsTickAllocatesNothing(t *testing.T) {
	if testenv.Race {
		t.Skip("pools drop items under the race detector")
	}
	a := newArena(t)
	for i := range 40 {
		config := only(fields.NewMask(demoworld.Schema()))
		a.Add(config, config, crowdtest.Lag(i%3))
	}
	a.OnState = nil
	a.play(30)
	view := func(dst []byte, _ deltamw.Member) ([]byte, error) { return append(dst, a.newest...), nil }
	for name, publish := range map[string]func() error{
		"Publish":     func() error { return a.Room.Publish(roomStream, a.Tick, a.newest) },
		"PublishEach": func() error { return a.Room.PublishEach(roomStream, a.Tick, view) },
	} {
		// The simulated network allocates, so only the call itself is counted.
		var before, after runtime.MemStats
		clean := 0
		for range 100 {
			runtime.ReadMemStats(&before)
			a.Check(publish())
			if runtime.ReadMemStats(&after); after.Mallocs == before.Mallocs {
				clean++
			}
			a.Step()
		}
		// A collection empties the pools now and then.
		if clean < 50 {
			t.Errorf("%s allocated in %d of 100 ticks", name, 100-clean)
		}
	}
}

func TestAcksAndSmallMessagesShareADatagram(t *testing.T) {
	a := newArena(t)
	a.fill(1, deltamw.Config{}, netsim.Config{})
	client := a.Clients[0]
	exchange := func() {
		a.Check(client.End.Publish(1, a.Tick, fmt.Append(nil, "input ", a.Tick)))
		a.Check(client.End.Publish(2, a.Tick, fmt.Append(nil, "camera ", a.Tick)))
		a.Check(a.Room.Publish(2, a.Tick, fmt.Append(nil, "score ", a.Tick)))
		a.Check(client.Member.Post(3, a.Tick, fmt.Append(nil, "sound ", a.Tick)))
		a.play(1)
	}
	for range 20 {
		exchange()
	}
	server, peer := client.Member.Stats(), client.End.Stats()
	for range 100 {
		exchange()
	}
	for name, got := range map[string][2]uint64{
		"packets down":        {client.Member.Stats().SentPackets - server.SentPackets, 100},
		"packets up":          {client.End.Stats().SentPackets - peer.SentPackets, 100},
		"installs below":      {client.End.Stats().Installed - peer.Installed, 300},
		"installs above":      {client.Member.Stats().Installed - server.Installed, 200},
		"unacked by the peer": {uint64(client.Member.Stats().PendingRecords), 0},
		"unacked by the room": {uint64(client.End.Stats().PendingRecords), 2},
	} {
		if got[0] != got[1] {
			t.Errorf("%s: %d, want %d", name, got[0], got[1])
		}
	}
}

func TestProgressFollowsWhatWasSentAndConfirmed(t *testing.T) {
	a := newArena(t)
	a.fill(1, deltamw.Config{}, crowdtest.Lag(2))
	member := a.Clients[0].Member
	a.Settle()
	if got := member.Progress(roomStream); got != (deltamw.Progress{}) {
		t.Errorf("before the first state: %+v", got)
	}
	if a.play(1); member.Progress(roomStream).Confirmed || member.Progress(roomStream).SentTick != a.Tick-1 {
		t.Errorf("with the full snapshot under way: %+v", member.Progress(roomStream))
	}
	a.play(20)
	before := member.Stats()
	a.play(1)
	size := int(member.Stats().PayloadBytes + member.Stats().HeaderBytes - before.PayloadBytes - before.HeaderBytes)
	want := deltamw.Progress{Confirmed: true, ConfirmedTick: a.Tick - 5, SentTick: a.Tick - 1, SentBytes: size}
	if got := member.Progress(roomStream); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	want.ConfirmedTick = want.SentTick
	if a.Settle(); member.Progress(roomStream) != want {
		t.Errorf("at rest %+v, want %+v", member.Progress(roomStream), want)
	}
}
