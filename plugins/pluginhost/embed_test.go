package pluginhost_test

import (
	"errors"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/plugins/encoder"
	"github.com/tickdelta/tickdelta/plugins/internal/fixture"
	"github.com/tickdelta/tickdelta/plugins/pluginhost"
)

func TestEmbeddedSnapshotIsReadyWhenTheCallReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := fixture.Embed(t, taking(time.Millisecond), pluginhost.Options{})
		server, client := connected(host, host)
		room := host.NewRoom()
		testkit.NoError(t, room.Join(server.link))
		for tick := range uint32(20) {
			publish := []func(uint32, []byte) error{server.link.Publish, room.Publish}[tick%2]
			testkit.NoError(t, publish(tick, fixture.StateAt(tick)))
			carry(server, client)
			wantTick(t, client, tick)
			exchange(server, client, fixture.TickTime)
		}
		if s := client.link.Stats(); s.ReceivedSplit != 20 {
			t.Errorf("%+v", s)
		}
	})
}

func TestEmbeddedHostReturnsARefusalAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := fixture.Embed(t, fixture.Units{}, pluginhost.Options{})
		config := deltamw.Config{Limits: deltamw.Limits{Snapshot: 100}}
		server, client := newDriven(host, config), newDriven(host, config)
		exchange(server, client, time.Second)
		testkit.WantError(t, server.link.Publish(1, fixture.StateAt(1)), deltamw.ErrTooLarge, "tick 1")
		testkit.NoError(t, server.link.Publish(2, fixture.StateAt(2)[:fixture.UnitSize]))
	})
}

func TestEmbeddedEncoderGetsAsManyCallsAtOnceAsItHasWorkers(t *testing.T) {
	for workers, want := range map[int]time.Duration{0: 40 * time.Millisecond, 4: 10 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			host := fixture.Embed(t, taking(10*time.Millisecond), pluginhost.Options{Workers: workers})
			synctest.Wait()
			start := time.Now()
			var calls sync.WaitGroup
			for range 4 {
				calls.Go(func() { testkit.Must(host.Pack(t.Context(), fixture.StateAt(0))) })
			}
			calls.Wait()
			if took := time.Since(start); took != want {
				t.Errorf("with Workers: %d, four snapshots took %v, want %v", workers, took, want)
			}
		})
	}
}

func TestEmbeddingLinksNoGRPC(t *testing.T) {
	list := exec.CommandContext(t.Context(), testenv.Program(t, "go"), "list", "-deps",
		".", "../encoder", "../protobuf/pbfields", "../supertuxkart/stkfields")
	linked := string(testkit.Must(list.Output()))
	if !strings.Contains(linked, "plugins/internal/pool") || strings.Contains(linked, "grpc") || strings.Contains(linked, "hashicorp") {
		t.Errorf("an embedded encoder links:\n%s", linked)
	}
}

// rude puts control characters into all that it says.
type rude struct{ fixture.Units }

const rudeText = "\x1b[2J\r\n\u202e"

func (r rude) Describe() encoder.Description {
	d := r.Units.Describe()
	d.Name += rudeText
	return d
}

func (rude) Warnings() []string { return []string{"careful" + rudeText} }

func (rude) Split(_ *schema.Builder, snapshot []byte) error {
	if len(snapshot) == 0 {
		panic("crash" + rudeText)
	}
	return errors.New("refusal" + rudeText)
}

func TestAnEncodersTextIsEscaped(t *testing.T) {
	const escaped = `\x1b[2J\r\n\u202e`
	var log fixture.Log
	host := fixture.Embed(t, rude{}, pluginhost.Options{Logger: log.Logger(), MinBackoff: time.Hour, Deadline: testkit.Patience})
	_, err := host.Pack(t.Context(), []byte{1})
	testkit.WantError(t, err, pluginhost.ErrDeclined, "refusal"+escaped)
	_, err = host.Pack(t.Context(), nil)
	testkit.WantError(t, err, pluginhost.ErrUnavailable, "crash"+escaped)
	testkit.WantError(t, host.Stats().Err, pluginhost.ErrUnavailable, "crash"+escaped)
	for _, words := range []string{"units", "careful", "crash"} {
		if log.Count(words+escaped) == 0 {
			t.Errorf("the log lacks %q: %q", words+escaped, log.String())
		}
	}
}

// A released peer has this name in its handshake, so it must never change.
func TestCodecKeepsItsReleasedName(t *testing.T) {
	const released = "plugin:units@1:03988c61a86e64b1"
	if name := fixture.Embed(t, fixture.Units{Version: "1"}, pluginhost.Options{}).Codec().Name(); name != released {
		t.Errorf("got %s, want %s", name, released)
	}
}
