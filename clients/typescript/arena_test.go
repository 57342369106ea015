package typescript

import (
	"bufio"
	"cmp"
	"encoding/hex"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/fields"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
)

const (
	tickTime  = time.Second / 30
	frameTime = time.Second / 60

	linkLoss   = 0.05
	linkDelay  = 30 * time.Millisecond
	linkJitter = 40 * time.Millisecond
)

// Runner has the kinds of field that games mostly use. Its Distance is the tick.
type Runner struct {
	Distance float32
	Position [3]float32 `delta:",min=-512,max=512,step=0.01"`
	Yaw      float32    `delta:",angle,bits=10,turn=360"`
	Rotation [4]float32 `delta:",quaternion"`
	Health   uint8      `delta:",interpolate=linear"`
	Name     string
	Bag      []struct{ Item, Count uint8 }
	Alive    bool
}

var (
	arenaSchema = testkit.Must(schema.FromStructs(Runner{}))
	runners     = testkit.Must(schema.Bind[Runner](arenaSchema))
)

// arenaAt returns the state at a tick.
func arenaAt(tick uint32) []byte {
	builder := schema.NewBuilder(arenaSchema)
	for id := range uint32(12) {
		sin, cos := math.Sincos(float64(tick+40*id) / 50)
		runner := Runner{
			Distance: float32(tick),
			Position: [3]float32{float32(90 * sin), float32(90 * cos), float32(id)},
			Yaw:      float32(tick % 360),
			Rotation: [4]float32{0, float32(sin), 0, float32(cos)},
			Health:   uint8(tick / (id + 5)),
			Name:     fmt.Sprint("Zoë 🎲 ", id),
			Bag:      []struct{ Item, Count uint8 }{{1, uint8(tick / 30)}, {2, 3}},
		}
		runners.Add(builder, uint64(id), 0, &runner)
	}
	return testkit.Must(builder.Finish(nil))
}

// drawingClient is test/drawing.ts.
type drawingClient struct {
	in  io.Writer
	out *bufio.Reader
}

func startDrawingClient(t *testing.T) drawingClient {
	node := command(testkit.Lifetime(t), ".", "node", scriptPath("drawing"))
	node.Stderr = os.Stderr
	in, out := testkit.Must(node.StdinPipe()), testkit.Must(node.StdoutPipe())
	testkit.NoError(t, node.Start())
	t.Cleanup(func() {
		in.Close()
		_ = node.Wait() // A failure has shown as a missing answer.
	})
	return drawingClient{in, bufio.NewReader(out)}
}

type flying struct {
	at       time.Duration
	toClient bool
	bytes    []byte
}

type frame struct {
	distance, delay float64
	starved         bool
}

// arenaMatch joins a Go server and the TypeScript client on virtual time, over a link with loss and jitter both ways.
type arenaMatch struct {
	*testing.T
	client drawingClient
	server *deltamw.Endpoint
	rng    *rand.Rand
	now    time.Duration
	flying []flying
	// lines has all that the client was told, and frames all that it has drawn.
	lines  []string
	frames []frame
}

func playArena(t *testing.T, length time.Duration) *arenaMatch {
	m := &arenaMatch{T: t, client: startDrawingClient(t), rng: rand.New(rand.NewPCG(1, 2))}
	m.server = testkit.Must(deltamw.NewEndpoint(deltamw.Config{
		Lanes:        transport.Limits{Reliable: 1200, Unreliable: 1200},
		StreamCodecs: map[deltamw.StreamID][]codec.Codec{worldStream: {fields.New(arenaSchema)}},
		Rand:         rand.NewChaCha8([32]byte{}),
	}))
	m.carry(m.tell("connect", ""))
	for count := range uint32(length / frameTime) {
		m.advance(time.Duration(count) * frameTime)
		if perTick := uint32(tickTime / frameTime); count%perTick == 0 {
			testkit.NoError(t, m.server.Publish(worldStream, count/perTick, arenaAt(count/perTick)))
		}
		m.runServer()
		m.draw()
	}
	return m
}

// tell returns the words of the client's answer.
func (m *arenaMatch) tell(verb, argument string) []string {
	line := fmt.Sprint(verb, " ", m.now.Seconds()*1000, " ", argument)
	m.lines = append(m.lines, line)
	_, err := fmt.Fprintln(m.client.in, line)
	answer, readErr := m.client.out.ReadString('\n')
	testkit.NoError(m, err, readErr)
	return strings.Fields(answer)
}

func (m *arenaMatch) draw() {
	answer := m.tell("frame", "")
	var f frame
	testkit.Must(fmt.Sscan(strings.Join(answer, " "), &f.distance, &f.starved, &f.delay))
	if f.distance >= 0 {
		m.frames = append(m.frames, f)
	}
	m.carry(answer[3:])
}

func (m *arenaMatch) carry(clientsPackets []string) {
	for _, packet := range clientsPackets {
		m.launch(testkit.Must(hex.DecodeString(packet)), false)
	}
}

func (m *arenaMatch) launch(packet []byte, toClient bool) {
	if m.rng.Float64() < linkLoss {
		return
	}
	at := m.now + linkDelay + time.Duration(m.rng.Int64N(int64(linkJitter)))
	m.flying = append(m.flying, flying{at, toClient, slices.Clone(packet)})
	slices.SortStableFunc(m.flying, func(a, b flying) int { return cmp.Compare(a.at, b.at) })
}

func (m *arenaMatch) clock() time.Time { return time.Unix(1e9, 0).Add(m.now) }

func (m *arenaMatch) runServer() {
	for packet := range m.server.Outgoing(m.clock()) {
		m.launch(packet.Bytes, true)
	}
}

func (m *arenaMatch) advance(until time.Duration) {
	for len(m.flying) > 0 && m.flying[0].at <= until {
		next := m.flying[0]
		m.flying = m.flying[1:]
		m.now = next.at
		if next.toClient {
			m.carry(m.tell("packet", hex.EncodeToString(next.bytes)))
		} else {
			testkit.NoError(m, m.server.Handle(next.bytes, m.clock()))
			m.runServer()
		}
	}
	m.now = until
}

func TestArena(t *testing.T) {
	t.Parallel()
	build(t)
	m := playArena(t, 5*time.Minute)
	t.Run("a steady mover is drawn smoothly", func(t *testing.T) { wantSmooth(t, m.frames) })
	t.Run("the steady state makes no garbage", func(t *testing.T) { wantNoGarbage(t, m.lines) })
}

func wantSmooth(t *testing.T, frames []frame) {
	var starved, delays float64
	for i, f := range frames[1:] {
		// At twice the rate of ticks a step is 0.5, and the buffer may run a tenth faster. It needs two seconds to settle.
		if step := f.distance - frames[i].distance; step < 0 || step > 0.6 && i > 120 {
			t.Fatalf("frame %d moves from %v to %v", i, frames[i].distance, f.distance)
		}
		if f.starved {
			starved++
		}
		delays += f.delay
	}
	count := float64(len(frames))
	t.Logf("%.2f%% of %d frames are starved, at a mean delay of %.0f ms", 100*starved/count, len(frames), delays/count)
	if starved > count/100 || delays/count > 150 || frames[len(frames)-1].distance < 0.49*count {
		t.Error("the picture starves too often, or is too far behind")
	}
}

func wantNoGarbage(t *testing.T, lines []string) {
	// The first two flags keep the collector from running during the count. The last has code optimized at the same point in each run.
	out := run(t, ".", "node", "--min-semi-space-size=128", "--max-semi-space-size=128", "--single-threaded",
		scriptPath("garbage"), testkit.File(t, "lines", strings.Join(lines, "\n")))
	var garbage, snapshots, frames int
	testkit.Must(fmt.Sscan(out, &garbage, &snapshots, &frames))
	t.Logf("%d snapshots and %d frames have allocated %d bytes", snapshots, frames, garbage)
	// The smallest object has 12 bytes, so this fails if there is one for each snapshot.
	if garbage > 4*snapshots {
		t.Error("that is too much")
	}
}
