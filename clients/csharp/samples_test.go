package csharp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/deltamw/session"
	"github.com/tickdelta/tickdelta/internal/demoworld"
	"github.com/tickdelta/tickdelta/internal/generate"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
)

// buildSamples compiles the package's sample and all C# of the manual with the program in SampleTests. The
// engine and kcp2k are stand-ins, so the tests show what our own code does, and not that it suits those two.
func buildSamples(t *testing.T) string {
	t.Helper()
	library := testkit.Must(os.ReadFile(present.library(t)))
	program := filepath.Join(filepath.Dir(save(t, "Tickdelta.dll", library)), "Samples.exe")
	manual := testkit.Must(os.ReadFile("../../docs/guides/unity.md"))
	s := testkit.Must(schema.Parse(regexp.MustCompile("(?s)```toml(.*?)```").FindSubmatch(manual)[1]))
	args := slices.Concat(
		[]string{"-r:" + present.library(t), "-out:" + program, save(t, "Arena.cs", generate.CSharp(s, "Arena"))},
		filesUnder(filepath.Join(packageDir, samplesDir, "Kcp2k"), ".cs"), filesUnder("testdata", ".cs"), filesUnder("SampleTests", ".cs"),
	)
	for _, block := range regexp.MustCompile("(?s)```csharp\r?\n(.*?)```").FindAllSubmatch(manual, -1) {
		args = append(args, save(t, "block.cs", block[1]))
	}
	if out, err := exec.Command("mcs", args...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return program
}

// cuttable lets a server break the link that it accepted last.
type cuttable struct {
	tcpListener
	last atomic.Pointer[transport.Channel]
}

func (l *cuttable) Accept(ctx context.Context) (transport.Channel, error) {
	channel, err := l.tcpListener.Accept(ctx)
	if err == nil {
		l.last.Store(&channel)
	}
	return channel, err
}

// obey returns each of a player's messages, and carries out those that are commands of SampleTests/Program.cs.
func (l *cuttable) obey(ctx context.Context, listener *session.Listener) error {
	player, err := listener.Accept(ctx)
	for err == nil {
		var m deltamw.Message
		if m, err = player.Receive(ctx); err != nil {
			break
		}
		switch string(m.Bytes) {
		case "cut":
			(*l.last.Load()).Close()
		case "kick":
			return player.CloseWith("kicked")
		}
		err = player.Send(m.Stream, m.Bytes)
	}
	return err
}

func TestTheComponentRedialsPausesAndQuits(t *testing.T) {
	t.Parallel()
	program := buildSamples(t)
	sockets := &cuttable{tcpListener: tcpListener{testkit.Must(net.Listen("tcp", "127.0.0.1:0"))}}
	listener := testkit.Own(t, testkit.Must(session.Listen(sockets, session.Config{})))
	ends := make(chan error, 2)
	go func(ctx context.Context) {
		for range cap(ends) {
			ends <- sockets.obey(ctx, listener)
		}
	}(testkit.Lifetime(t))
	output(t, managed(t, *dotnet, []string{program, "component", portOf(sockets.Addr())}))
	testkit.NoError(t, <-ends)
	var closed *deltamw.CloseError
	if err := <-ends; !errors.As(err, &closed) || closed.Reason != "the game has quit" {
		t.Errorf("the second session ended with %v", err)
	}
}

// The server goes on only once a state is acked, so each ack must get through the client's full window.
func TestTheSampleForBareKCPLosesNothingToAFullWindow(t *testing.T) {
	t.Parallel()
	program, states := buildSamples(t), demoStates((*demoworld.World).AppendBytes)[:100]
	sockets := tcpListener{testkit.Must(net.Listen("tcp", "127.0.0.1:0"))}
	served := make(chan error, 1)
	go func(ctx context.Context) {
		channel, err := sockets.Accept(ctx)
		if err != nil {
			served <- err
			return
		}
		conn := testkit.Must(deltamw.Wrap(channel, deltamw.Config{}))
		defer conn.Close()
		for tick := 0; tick < len(states) && err == nil; tick++ {
			err = errors.Join(conn.Publish(worldStream, uint32(tick), states[tick]), conn.Flush(ctx))
		}
		testkit.WantEqual(t, "refused messages", conn.Stats().Errors, 0)
		served <- err
	}(testkit.Lifetime(t))
	got := output(t, managed(t, *dotnet, []string{program, "framed", portOf(sockets.Addr())}))
	testkit.NoError(t, <-served)
	if got != fmt.Sprintf("%X", slices.Concat(states...)) {
		t.Errorf("the client printed other states: %.200s", got)
	}
}
