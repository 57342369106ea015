package analyze

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/tickdelta/tickdelta/cmd/internal/analyze/dissect"
	"github.com/tickdelta/tickdelta/cmd/internal/capture"
)

const (
	// Once maxFlows are open, or maxServices known, the half that matters less is closed or forgotten.
	maxFlows    = 4096
	maxServices = 4096
	// fewestBeats is the least activity that can be taken for a game without --port.
	fewestBeats = 8
	// maxOthers is how many other ports a Result lists.
	maxOthers = 3
)

type serviceKey struct {
	transport capture.Transport
	port      uint16
}

// service sums up the flows that may have their server on one port.
type service struct {
	serviceKey
	evidence    dissect.Evidence
	score       int64
	beats, wire int64
	first, last time.Duration
	// likely says that some flow's server is more likely here than on its other end.
	likely bool
	// address is the server's in the flow with the most bytes, which are heaviest.
	address  netip.AddrPort
	heaviest int64
	// peerPort is the other end of that flow.
	peerPort uint16
}

// game is the service that the analysis is about.
type game struct {
	*service
	protocol dissect.Protocol
	// snap is the snap length, if it cut any packet of the capture.
	snap int
	// trace says that the file is one, and so has no queries.
	trace bool
}

// survey is the first reading of a capture, which looks at all its traffic.
type survey struct {
	port     uint16
	examiner dissect.Examiner
	flows    map[flowKey]*flow
	services map[serviceKey]*service
}

func (a *Analysis) findGame(ctx context.Context) (found bool, err error) {
	s := survey{port: a.options.Port, flows: map[flowKey]*flow{}, services: map[serviceKey]*service{}}
	summary, err := a.read(ctx, "finding the game", s.add)
	if err != nil {
		return false, err
	}
	for _, f := range s.flows {
		s.close(f)
	}
	ranked := s.ranked()
	chosen := slices.IndexFunc(ranked, func(candidate *service) bool {
		return summary.Trace || candidate.port == s.port || s.port == 0 && candidate.score > 0 && candidate.beats >= fewestBeats
	})
	a.Result = Result{Packets: summary.Packets, Trace: summary.Trace, RTTMS: a.options.RTT.Seconds() * 1000}
	a.noteFile(summary)
	for i, other := range ranked {
		if i != chosen && other.likely && len(a.Others) < maxOthers && (chosen < 0 || other.beats >= fewestBeats && other.address != ranked[chosen].address) {
			protocol := other.evidence.Protocol(other.transport)
			a.Others = append(a.Others, Other{Port: other.port, Protocol: protocol.Name(), Cipher: protocol.Cipher, Bytes: other.wire})
		}
	}
	if chosen < 0 {
		a.noteNoGame(summary)
		return false, nil
	}
	best := ranked[chosen]
	if peer := s.services[serviceKey{best.transport, best.peerPort}]; !best.likely && peer != nil && peer.score > best.score {
		a.note(CauseDoubtful, "Port %d seems to be a player's, and the server's to be %d. If so, the directions here are the wrong way round.", best.port, peer.port)
	}
	for _, twin := range ranked {
		if twin.port == best.port && twin != best && twin.likely && twin.beats >= fewestBeats {
			a.note(CauseTwoTransports, "Port %d also has %v traffic, %s of its bytes. The figures and the commands cover only %v. If the game needs both, the other needs a bridge pair of its own.",
				best.port, twin.transport, percent(twin.wire, twin.wire+best.wire), best.transport)
		}
	}
	a.game = game{service: best, protocol: best.evidence.Protocol(best.transport), snap: summary.Snap, trace: summary.Trace}
	return true, nil
}

func (s *survey) add(p *capture.Packet) bool {
	key, sender := keyOf(p)
	f := s.flows[key]
	if f == nil {
		if len(s.flows) == maxFlows {
			s.closeQuietest()
		}
		f = &flow{flowKey: key, first: p.Time}
		s.flows[key] = f
	}
	f.add(p, sender)
	if s.examiner.Examine(&f.witness, sender, p) {
		f.dialled[sender] = true
	}
	return true
}

func (s *survey) closeQuietest() {
	flows := slices.SortedFunc(maps.Values(s.flows), func(a, b *flow) int {
		return cmp.Or(cmp.Compare(a.last, b.last), a.ends[0].Compare(b.ends[0]), a.ends[1].Compare(b.ends[1]), cmp.Compare(a.transport, b.transport))
	})
	for _, f := range flows[:len(flows)/2] {
		s.close(f)
	}
	if len(s.services) > maxServices {
		for _, minor := range s.ranked()[maxServices/2:] {
			if minor.port != s.port {
				delete(s.services, minor.serviceKey)
			}
		}
	}
}

// close credits a flow to its server's port. If that is a guess, the other port
// gets enough that two flows which share it outweigh the guess.
func (s *survey) close(f *flow) {
	delete(s.flows, f.flowKey)
	server, sure := f.server()
	s.credit(f, server, f.score(server)).likely = true
	if client := 1 - server; f.ends[client].Port() != f.ends[server].Port() && (!sure || f.ends[client].Port() == s.port) {
		s.credit(f, client, f.score(server)*2/3)
	}
}

func (s *survey) credit(f *flow, end int, score int64) *service {
	key := serviceKey{f.transport, f.ends[end].Port()}
	v := s.services[key]
	if v == nil {
		v = &service{serviceKey: key, first: f.first}
		s.services[key] = v
	}
	if f.packets[0]+f.packets[1] > queryPackets {
		// Queries often have a protocol of their own, and would outvote the players.
		v.evidence.Add(&f.witness.Evidence)
	}
	v.score += score
	v.beats += f.beats
	v.wire += f.wire
	v.first = min(v.first, f.first)
	v.last = max(v.last, f.last)
	if cmp.Or(cmp.Compare(f.wire, v.heaviest), f.ends[end].Compare(v.address)) > 0 {
		v.address = f.ends[end]
		v.peerPort = f.ends[1-end].Port()
		v.heaviest = f.wire
	}
	return v
}

// ranked returns the services, the most like a game first.
func (s *survey) ranked() []*service {
	return slices.SortedFunc(maps.Values(s.services), func(a, b *service) int {
		return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(b.wire, a.wire), cmp.Compare(a.port, b.port), cmp.Compare(a.transport, b.transport))
	})
}
