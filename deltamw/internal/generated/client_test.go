package generated

import (
	"bufio"
	"encoding/hex"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/fields"
	"github.com/tickdelta/tickdelta/deltamw/internal/terms"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

func TestCSharpClientReceivesIntoGeneratedClasses(t *testing.T) {
	t.Parallel()
	s, states := randomWorld(t, 200)
	w := newWorkshop(t, s)
	w.run("mcs", append(clientSources(t), "-langversion:7.2", "-out:client.exe", "Game.cs", "Text.cs", "client.cs")...)
	for name, c := range map[string]codec.Codec{
		"fields":  struct{ codec.Structured }{fields.New(s)},
		"fields2": fields.New(s).(terms.Upgradable).Successor(),
		"mask":    fields.NewMask(s),
	} {
		t.Run(name, func(t *testing.T) { serve(workshop{t, w.dir}, c, s, states) })
	}
}

// serve publishes states to the client, which must hold each after a few turns.
func serve(w workshop, c codec.Codec, s *schema.Schema, states [][]byte) {
	client := w.command("mono", "client.exe")
	client.Stderr = os.Stderr
	toClient := testkit.Must(client.StdinPipe())
	fromClient := bufio.NewReader(testkit.Must(client.StdoutPipe()))
	testkit.NoError(w, client.Start())
	defer func() { testkit.NoError(w, toClient.Close(), client.Wait()) }()

	server := testkit.Must(deltamw.NewEndpoint(deltamw.Config{Codecs: []codec.Codec{c}}))
	now := time.Unix(1e9, 0)
	turn := func() (values string) {
		now = now.Add(50 * time.Millisecond)
		for packet := range server.Outgoing(now) {
			fmt.Fprintf(toClient, "%x ", packet.Bytes)
		}
		fmt.Fprintln(toClient)
		packets, _ := fromClient.ReadString('\n')
		for _, packet := range strings.Fields(packets) {
			testkit.NoError(w, server.Handle(testkit.Must(hex.DecodeString(packet)), now))
		}
		values, err := fromClient.ReadString('\n')
		testkit.NoError(w, err)
		return values
	}
	const turnsOfHandshake = 6
	for range turnsOfHandshake {
		turn()
	}
	for tick, state := range states {
		testkit.NoError(w, server.Publish(1, uint32(tick), state))
		turn()
		turn()
		compareDump(w, "C#", s, testkit.Must(s.Read(state)), turn())
	}
	if stats := server.Stats(); int(stats.Deltas) < len(states)*3/4 {
		w.Errorf("only %d of %d states went as deltas", stats.Deltas, len(states))
	}
}
