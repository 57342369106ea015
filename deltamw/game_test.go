package deltamw

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/transport"
)

// front is a codec that costs next to no time. Its payload is the number of bytes that
// the state shares with the end of its baseline, and then the bytes before those.
type front struct{}

func (front) Name() string { return "front" }

func (front) Encode(dst []byte, base codec.Baseline, target []byte) ([]byte, codec.Memo, error) {
	changed := len(target)
	for _, step := range []int{4096, 64, 1} {
		for len(base.State) == len(target) && changed >= step && bytes.Equal(base.State[changed-step:changed], target[changed-step:changed]) {
			changed -= step
		}
	}
	return append(binary.AppendUvarint(dst, uint64(len(target)-changed)), target[:changed]...), nil, nil
}

func (front) Decode(dst []byte, base codec.Baseline, payload []byte, limit int) ([]byte, codec.Memo, error) {
	shared, width := binary.Uvarint(payload)
	if width <= 0 || shared > uint64(len(base.State)) {
		return dst, nil, codec.ErrMalformed
	}
	if len(payload)-width+int(shared) > limit {
		return dst, nil, codec.ErrTooLarge
	}
	return append(append(dst, payload[width:]...), base.State[len(base.State)-int(shared):]...), nil, nil
}

func quick(lanes transport.Limits) Config {
	return Config{Lanes: lanes, Codecs: []codec.Codec{front{}}}
}

// churning returns states of size bytes whose first churn are new noise each time, so that a
// delta has about churn bytes however old its baseline is. Each call reuses the memory.
func churning(seed byte, size, churn int) func() []byte {
	source := rand.NewChaCha8([32]byte{seed})
	state := make([]byte, size)
	_, _ = source.Read(state)
	return func() []byte {
		_, _ = source.Read(state[:churn])
		return state
	}
}

// reception is what the client's game saw of one stream while the server ticked.
type reception struct {
	// ages has, in rising order, how long after its tick each state came.
	ages      []time.Duration
	perSecond float64
	// sent and answered are what the server and the client sent meanwhile.
	sent, answered traffic
}

type traffic struct{ packets, bytes int }

func (e *testEnd) sentSince(before Stats) traffic {
	now := e.Stats()
	return traffic{int(now.SentPackets - before.SentPackets), int(now.SentBytes - before.SentBytes)}
}

func (r reception) age(quantile float64) time.Duration {
	if len(r.ages) == 0 {
		return time.Hour
	}
	return r.ages[int(quantile*float64(len(r.ages)-1))]
}

// watch calls tick once a frame, with p.tick advanced, and follows what the client gets of
// the stream world. It keeps no states, so they may be large.
func (p *pair) watch(d time.Duration, tick func()) (r reception) {
	p.Helper()
	began := p.now
	first := p.tick + 1
	server := p.server.Stats()
	client := p.client.Stats()
	p.client.onTake = func(m Message) {
		if m.Stream == world {
			r.ages = append(r.ages, p.now.Sub(began)-time.Duration(int32(m.Tick-first))*frameTime)
		}
	}
	for range d / frameTime {
		p.tick++
		tick()
		p.run(frameTime)
	}
	p.client.onTake = nil
	p.wantOpen()
	slices.Sort(r.ages)
	r.perSecond = float64(len(r.ages)) / d.Seconds()
	r.sent = p.server.sentSince(server)
	r.answered = p.client.sentSince(client)
	return r
}

// publishing and posting return ticks for watch.
func (p *pair) publishing(next func() []byte) func() {
	return func() { p.check(p.server.Publish(world, p.tick, next())) }
}

func (p *pair) posting(next func() []byte) func() {
	return func() { p.check(p.server.Post(world, p.tick, next())) }
}

func laneName(lanes transport.Limits) string {
	switch {
	case lanes.Reliable == 0:
		return "unreliable"
	case lanes.Unreliable == 0:
		return "reliable"
	}
	return "both lanes"
}

func streamCodecs(stream StreamID, list ...codec.Codec) map[StreamID][]codec.Codec {
	return map[StreamID][]codec.Codec{stream: list}
}
