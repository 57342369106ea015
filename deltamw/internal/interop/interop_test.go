package interop

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/internal/trace"
	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

const (
	ticks     = 300
	frameTime = time.Second / 60
	delay     = 50 * time.Millisecond
	// A state of many small packets needs several round trips at 10% loss, so the match may show only this many.
	fewest = 10
)

// The messages of testdata/end.go.
type (
	setup struct {
		Lanes transport.Limits
		Seed  byte
	}
	frame struct {
		Now      time.Time
		Reattach bool
		Arrived  [][]byte
		Offered  []deltamw.Message
	}
	outcome struct {
		Taken   []deltamw.Message
		Packets []deltamw.Packet
		Error   string
	}
)

func build(t *testing.T, checkout string) string {
	program := filepath.Join(t.TempDir(), "end.exe")
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", program, testkit.Must(filepath.Abs("testdata/end.go")))
	cmd.Dir = checkout
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("building against %s: %v\n%s", checkout, err, out)
	}
	return program
}

// end is a running program, the links that carry its packets, and what it has taken.
type end struct {
	in    *gob.Encoder
	out   *gob.Decoder
	links [2]*netsim.Link
	taken map[deltamw.Delivery][]deltamw.Message
}

func start(t *testing.T, program string, s setup) *end {
	cmd := exec.Command(program)
	cmd.Stderr = os.Stderr
	stdin := testkit.Must(cmd.StdinPipe())
	e := &end{in: gob.NewEncoder(stdin), out: gob.NewDecoder(testkit.Must(cmd.StdoutPipe())), taken: map[deltamw.Delivery][]deltamw.Message{}}
	testkit.NoError(t, cmd.Start(), e.in.Encode(s))
	t.Cleanup(func() { testkit.NoError(t, stdin.Close(), cmd.Wait()) })
	e.connect(uint64(s.Seed))
	return e
}

// connect lays new links, and loses what the old ones held.
func (e *end) connect(seed uint64) {
	e.links[transport.Reliable] = testkit.Must(netsim.NewLink(netsim.Config{Delay: delay}))
	e.links[transport.Unreliable] = testkit.Must(netsim.NewLink(netsim.Config{
		Seed: seed, Delay: delay, Loss: 0.1, Duplicate: 0.02, Reorder: 0.05, ReorderDelay: delay,
	}))
}

func (e *end) play(t *testing.T, f frame, peer *end) {
	for _, link := range peer.links {
		for packet, ok := link.Receive(f.Now); ok; packet, ok = link.Receive(f.Now) {
			f.Arrived = append(f.Arrived, bytes.Clone(packet))
		}
	}
	var result outcome
	testkit.NoError(t, e.in.Encode(f), e.out.Decode(&result))
	if result.Error != "" {
		t.Fatal(result.Error)
	}
	for _, m := range result.Taken {
		e.taken[m.Delivery] = append(e.taken[m.Delivery], m)
	}
	for _, packet := range result.Packets {
		e.links[packet.Lane].Send(f.Now, packet.Bytes)
	}
}

func TestRecordedMatchesPlayExactlyAgainstTheFirstRelease(t *testing.T) {
	testenv.NothingToRace(t)
	checkout := os.Getenv("FIRST_RELEASE")
	if checkout == "" {
		testenv.Missing(t, "FIRST_RELEASE names no source of the first release")
	}
	first, today := build(t, checkout), build(t, ".")
	for _, name := range []string{"q3-tdm-dm7", "stk-race24-state", "msgs-q3"} {
		states := testkit.Must(trace.Load(testenv.Data(t, "traces", name+".trace.zst"))).States()[:ticks]
		for _, lanes := range []transport.Limits{{Reliable: 1200, Unreliable: 1200}, {Reliable: 1200}, {Reliable: 200, Unreliable: 200}} {
			t.Run(fmt.Sprintf("%s/%v/the first release serves", name, lanes), func(t *testing.T) { match(t, first, today, lanes, states) })
			t.Run(fmt.Sprintf("%s/%v/the first release calls", name, lanes), func(t *testing.T) { match(t, today, first, lanes, states) })
		}
	}
}

// match sends the states both ways under each delivery contract, and replaces the channel halfway.
func match(t *testing.T, serverProgram, clientProgram string, lanes transport.Limits, states [][]byte) {
	server, client := start(t, serverProgram, setup{lanes, 2}), start(t, clientProgram, setup{lanes, 1})
	for tick := range 2 * ticks {
		f := frame{Now: time.Unix(1e9, 0).Add(time.Duration(tick) * frameTime), Reattach: tick == ticks/2}
		if f.Reattach {
			server.connect(4)
			client.connect(3)
		}
		for delivery := deltamw.Latest; delivery <= deltamw.Every && tick < ticks; delivery++ {
			f.Offered = append(f.Offered, deltamw.Message{Stream: deltamw.StreamID(delivery), Delivery: delivery, Tick: uint32(tick), Bytes: states[tick]})
		}
		server.play(t, f, client)
		client.play(t, f, server)
	}
	for _, e := range []*end{server, client} {
		for delivery, taken := range e.taken {
			for i, m := range taken {
				if delivery != deltamw.Every {
					i = int(m.Tick)
				}
				if !bytes.Equal(m.Bytes, states[i]) {
					t.Fatalf("%v message %d has other bytes", delivery, i)
				}
			}
		}
		latest, arrival, every := e.taken[deltamw.Latest], e.taken[deltamw.Arrival], e.taken[deltamw.Every]
		if len(latest) < fewest || latest[len(latest)-1].Tick != ticks-1 || len(arrival) < fewest || len(every) != ticks {
			t.Errorf("of %d ticks came %d states, %d datagrams and %d messages", ticks, len(latest), len(arrival), len(every))
		}
	}
}
