package c_test

import (
	"bytes"
	"context"
	"fmt"
	"hash/fnv"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/adapters/enet"
	"github.com/tickdelta/tickdelta/adapters/stream"
	"github.com/tickdelta/tickdelta/adapters/udp"
	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/fields"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
	"github.com/tickdelta/tickdelta/deltamw/codec/protobuf"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/deltamw/session"
	"github.com/tickdelta/tickdelta/internal/demoworld"
	"github.com/tickdelta/tickdelta/internal/entitytrace"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/internal/trace"
	"github.com/tickdelta/tickdelta/transport"
)

func portOf(address net.Addr) string {
	_, port, _ := net.SplitHostPort(address.String())
	return port
}

// startPlayer runs a program, and returns a function that ends its input and waits for its output.
func startPlayer(t *testing.T, command ...string) (finish func() string) {
	t.Helper()
	player := exec.CommandContext(testkit.Lifetime(t), command[0], command[1:]...)
	var output bytes.Buffer
	player.Stdout = &output
	player.Stderr = &output
	input := testkit.Must(player.StdinPipe())
	testkit.NoError(t, player.Start())
	return func() string {
		_ = input.Close()
		if err := player.Wait(); err != nil {
			t.Fatalf("%v\n%s", err, &output)
		}
		return output.String()
	}
}

func recording(tb testing.TB, name string, newCodec any, frames int) subject {
	tb.Helper()
	recorded := testkit.Must(trace.Load(testenv.Data(tb, "traces", name+".trace.zst")))
	recorded.Frames = recorded.Frames[:min(frames, len(recorded.Frames))]
	if plain, ok := newCodec.(func() codec.Codec); ok {
		return subject{codec: plain(), states: recorded.States()}
	}
	converter, states, err := entitytrace.Convert(recorded)
	testkit.NoError(tb, err)
	return subject{newCodec.(func(*schema.Schema) codec.Structured)(converter.Schema), converter.Schema, states}
}

func TestRecordedMatchesOverUDPWithLoss(t *testing.T) {
	player := release.program(t, "tests/udp_player.c")[0]
	for name, newCodec := range map[string]any{
		"stk-race8-state": learned.New, "protobuf-q3-tdm": protobuf.New, "q3-ctf-wcp23": fields.New, "tw-ddnet-crowd": fields.NewMask,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			playRecording(t, player, recording(t, name, newCodec, 150))
		})
	}
}

func playRecording(t *testing.T, player string, s subject) {
	t.Helper()
	const worldStream, inputStream, echoStream = 1, 2, 3
	config := session.Config{Conn: deltamw.Config{StreamCodecs: map[deltamw.StreamID][]codec.Codec{worldStream: {s.codec}}}}
	listener := testkit.Own(t, testkit.Must(session.Listen(testkit.Must(udp.Listen("127.0.0.1:0", udp.Config{})), config)))
	command := []string{player, portOf(listener.Addr())}
	if s.schema != nil {
		command = append(command, testkit.File(t, "schema", s.schema.CanonicalBytes()))
	}
	finish := startPlayer(t, command...)
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	server := testkit.Must(listener.Accept(ctx))

	line := func(stream, tick int, message []byte) string {
		sum := fnv.New32a()
		_, _ = sum.Write(message)
		return fmt.Sprint(stream, tick, sum.Sum32())
	}
	for tick, state := range s.states {
		testkit.NoError(t, server.Publish(worldStream, uint32(tick), state))
		time.Sleep(15 * time.Millisecond)
	}
	answers := map[deltamw.StreamID][]string{}
	for ended, last := 0, uint32(len(s.states)-1); ended < 2; {
		m, err := server.Receive(ctx)
		testkit.NoError(t, err)
		testkit.WantEqual(t, "an answer", string(m.Bytes), fmt.Sprint("tick ", m.Tick))
		answers[m.Stream] = append(answers[m.Stream], line(worldStream, int(m.Tick), s.states[m.Tick]))
		if m.Tick == last {
			ended++
		}
	}

	states := strings.Split(strings.TrimSpace(finish()), "\n")
	wantLines(t, "the states that messages answer", answers[echoStream], states)
	wantLines(t, "the states that inputs answer", answers[inputStream], states)
	t.Logf("%d of %d states arrived", len(states), len(s.states))
}

// serveExample publishes states until the example has answered five, and then says goodbye.
func serveExample(t *testing.T, channel transport.Channel, finish func() string) {
	t.Helper()
	conn := testkit.Must(deltamw.Wrap(channel, deltamw.Config{}))
	var last string
	for tick, state := range demoStates(5, (*demoworld.World).AppendBytes) {
		testkit.NoError(t, conn.Publish(1, uint32(tick), state))
		input, err := conn.Receive(testkit.Context(t))
		testkit.NoError(t, err)
		testkit.WantEqual(t, "the input", fmt.Sprint(input.Tick, string(input.Bytes)), fmt.Sprint(tick, "north"))
		last = fmt.Sprintf("stream 1, tick %d: %d bytes\n", tick, len(state))
	}
	testkit.NoError(t, conn.CloseWith("good\x1b game"))
	if output := finish(); !strings.HasSuffix(output, last+"the server closed the connection: good? game\n") {
		t.Errorf("the example printed:\n%s", output)
	}
}

func serveOnTCP(t *testing.T, example string) {
	t.Helper()
	listener := testkit.Own(t, testkit.Must(net.Listen("tcp", "127.0.0.1:0")))
	finish := startPlayer(t, example, "127.0.0.1", portOf(listener.Addr()))
	serveExample(t, stream.Wrap(testkit.Must(listener.Accept())), finish)
}

func TestExampleOnENet(t *testing.T) {
	if _, err := os.Stat("/usr/include/enet/enet.h"); err != nil {
		testenv.Missing(t, "libenet is not installed")
	}
	example := release.program(t, "examples/enet.c", "-lenet")[0]
	listener := testkit.Own(t, testkit.Must(enet.Listen("127.0.0.1:0", enet.Config{})))
	finish := startPlayer(t, example, "127.0.0.1", portOf(listener.Addr()))
	serveExample(t, testkit.Must(listener.Accept(testkit.Context(t))), finish)
}

func TestProjectOutsideTheCheckoutAddsTheLibraryWithCMake(t *testing.T) {
	portable.needLibrary(t)
	serveOnTCP(t, cmakeOutput("game"))
}

func TestLibraryLinksForWebAssemblyWithoutALibrary(t *testing.T) {
	testenv.NothingToRace(t)
	testenv.Program(t, "wasm-ld")
	flags := strings.Fields("--target=wasm32 -nostdlib -ffreestanding -mbulk-memory -msimd128 -Wl,--no-entry,--export-all -o")
	module := filepath.Join(t.TempDir(), "tickdelta.wasm")
	testkit.NoError(t, run(slices.Concat([]string{testenv.Program(t, "clang")}, flags, []string{module}, strict, librarySources())...))
}
