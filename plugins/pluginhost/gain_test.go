package pluginhost_test

import (
	"hash/crc32"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/plugins/internal/fixture"
	"github.com/tickdelta/tickdelta/plugins/pluginhost"
)

// wasteful adds units of noise to the fields while it is on, and leaves them out when it joins.
type wasteful struct {
	fixture.Units
	on *atomic.Bool
}

const noisyUnits = 10

func (w wasteful) Split(to *schema.Builder, snapshot []byte) error {
	if err := w.Units.Split(to, snapshot); err != nil {
		return err
	}
	random := rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE(snapshot)), 0))
	for id := range uint64(noisyUnits) {
		unit := to.Add(0, 1000+id, 0)
		if w.on.Load() {
			unit.Field(0).At(0).SetUint(uint64(random.Uint32()))
		}
	}
	return nil
}

func (w wasteful) Join(dst []byte, fields schema.Snapshot) ([]byte, error) {
	dst, err := w.Units.Join(dst, fields)
	return dst[:len(dst)-noisyUnits*fixture.UnitSize], err
}

func TestStreamLeavesAPluginThatMakesItLarger(t *testing.T) {
	for _, by := range []string{"link", "room"} {
		t.Run(by, func(t *testing.T) {
			withEitherHost(t, func(t *testing.T, start newHost) {
				var log fixture.Log
				plugin := wasteful{on: new(atomic.Bool)}
				plugin.on.Store(true)
				host := start(t, plugin, pluginhost.Options{Logger: log.Logger()})
				server, client := connected(host, host)
				publish := server.link.Publish
				if by == "room" {
					room := host.NewRoom()
					testkit.NoError(t, room.Join(server.link))
					publish = room.Publish
				}
				var tick uint32
				play := func(ticks int) (split uint64) {
					before := server.link.Stats().SentSplit
					for range ticks {
						tick++
						testkit.NoError(t, publish(tick, fixture.StateAt(tick)))
						exchange(server, client, 12*time.Millisecond)
						wantTick(t, client, tick)
					}
					return server.link.Stats().SentSplit - before
				}

				// The second comparison falls within these ticks, and must not show on the wire.
				if split := play(700); split > 32 {
					t.Errorf("%d snapshots went as fields", split)
				}
				testkit.WantError(t, server.link.Stats().Err, pluginhost.ErrNoGain, "bytes a snapshot with it")
				if n, s := log.Count("makes the stream larger"), host.Stats(); n != 1 || s.Split > 64 || s.Err != nil {
					t.Errorf("logged %d times: %+v", n, s)
				}

				plugin.on.Store(false)
				play(1100)
				if split, err := play(10), server.link.Stats().Err; split != 10 || err != nil || log.Count("uses the plugin again") != 1 {
					t.Errorf("once the plugin gains, %d of 10 go as fields: %v", split, err)
				}
			})
		})
	}
}

func TestStillWorldKeepsItsPlugin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := quickHost(t)
		server, client := connected(host, host)
		for tick := range uint32(300) {
			testkit.NoError(t, server.link.Publish(tick, fixture.StateAt(0)))
			exchange(server, client, 4*time.Millisecond)
		}
		if s := server.link.Stats(); s.SentWhole > 0 {
			t.Errorf("%+v", s)
		}
	})
}
