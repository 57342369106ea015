package simulation

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

// path is one direction of the network. On its reliable lane every fault turns into delay.
type path struct {
	rng       *rand.Rand
	weather   netsim.Config
	datagrams *netsim.Link
	reliable  []timed
	freeAt    time.Time
	downUntil time.Time
}

type timed struct {
	at    time.Time
	bytes []byte
}

func newPath(rng *rand.Rand, weather netsim.Config) *path {
	link, err := netsim.NewLink(weather)
	check(err)
	return &path{rng: rng, weather: weather, datagrams: link}
}

func (p *path) configure(weather netsim.Config) {
	p.weather = weather
	check(p.datagrams.Configure(weather))
}

func (p *path) send(now time.Time, lane transport.Lane, packet []byte) {
	if lane == transport.Unreliable {
		if !now.Before(p.downUntil) {
			p.datagrams.Send(now, packet)
		}
		return
	}
	p.freeAt = later(now, later(p.freeAt, p.downUntil))
	if p.weather.Rate > 0 {
		p.freeAt = p.freeAt.Add(time.Duration(len(packet)) * time.Second / time.Duration(p.weather.Rate))
	}
	at := p.freeAt.Add(p.weather.Delay + upTo(p.rng, p.weather.Jitter))
	for chance(p.rng, p.weather.Loss) {
		at = at.Add(2*p.weather.Delay + 30*time.Millisecond)
	}
	if len(p.reliable) > 0 {
		at = later(at, p.reliable[len(p.reliable)-1].at)
	}
	p.reliable = append(p.reliable, timed{at, slices.Clone(packet)})
}

func (p *path) receive(now time.Time) ([]byte, bool) {
	if len(p.reliable) == 0 || p.reliable[0].at.After(now) {
		return p.datagrams.Receive(now)
	}
	packet := p.reliable[0].bytes
	p.reliable = p.reliable[1:]
	return packet, true
}

func (p *path) deadline() (time.Time, bool) {
	at, ok := p.datagrams.Deadline()
	if len(p.reliable) > 0 && (!ok || p.reliable[0].at.Before(at)) {
		return p.reliable[0].at, true
	}
	return at, ok
}

// reconnect loses what the reliable lane held. Datagrams of the old channel may still come.
func (p *path) reconnect() { p.reliable, p.freeAt = nil, time.Time{} }

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
