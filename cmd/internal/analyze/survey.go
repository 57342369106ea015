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
	// sure says that some flow proves it, and played that some flow is more than a query.
	sure, played bool
	flows        int
	// pushesLate says that the server has broken a player's early silence.
	pushesLate bool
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
	// named says that the operator has given the server's address, so that the same port on another host is not the game.
	named bool
	// opened says that the capture has the start of a framed connection.
	opened bool
}

// survey is the first reading of a capture, which looks at all its traffic.
type survey struct {
	options Options
	// began is the time of the first packet, once flows has had one.
	began    *time.Duration
	examiner dissect.Examiner
	flows    map[flowKey]*flow
	services map[serviceKey]*service
}

// findGames returns the game's service, then that of the port's other transport if there is one.
func (a *Analysis) findGames(ctx context.Context) (found []game, err error) {
	s := survey{options: a.options, flows: map[flowKey]*flow{}, services: map[serviceKey]*service{}}
	summary, err := a.read(ctx, "finding the game", s.add)
	if err != nil {
		return nil, err
	}
	for _, f := range s.flows {
		s.close(f)
	}
	ranked := s.ranked()
	chosen := slices.IndexFunc(ranked, func(candidate *service) bool {
		return summary.Trace || candidate.port == s.options.Port || s.options.Port == 0 && candidate.score > 0 && candidate.beats >= fewestBeats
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
		return nil, nil
	}
	best := ranked[chosen]
	if peer := s.services[serviceKey{best.transport, best.peerPort}]; !best.likely && peer != nil && peer.score > best.score {
		a.note(CauseDoubtful, "Port %d seems to be a player's, and the server's to be %d. If so, the directions here are the wrong way round.", best.port, peer.port)
	}
	if !best.sure && best.flows == 1 && a.options.Port == 0 && !summary.Trace && (best.port >= firstEphemeral) == (best.peerPort >= firstEphemeral) {
		a.note(CauseDoubtful, "One connection does not prove which end is the server. If it is not %v, name it with --server.", best.address)
	}
	for _, each := range ranked[chosen:] {
		if each == best || each.port == best.port && each.likely && each.played {
			found = append(found, game{
				service: each, protocol: each.evidence.Protocol(each.transport),
				snap: summary.Snap, trace: summary.Trace, named: a.options.Host.IsValid() && !summary.Trace,
			})
		}
	}
	return found, nil
}

// wanted applies the operator's choice of host and transport.
func (s *survey) wanted(p *capture.Packet) bool {
	host := s.options.Host
	return (s.options.Transport == 0 || p.Transport == s.options.Transport) && (!host.IsValid() || p.Src.Addr() == host || p.Dst.Addr() == host)
}

// server is [flow.server], unless the operator has named the host.
func (s *survey) server(f *flow) (end int, sure bool) {
	for end, at := range f.ends {
		if at.Addr() == s.options.Host && f.ends[1-end].Addr() != s.options.Host {
			return end, true
		}
	}
	return f.server(*s.began)
}

func (s *survey) add(p *capture.Packet) bool {
	if s.began == nil {
		s.began = new(p.Time)
	}
	if !s.wanted(p) {
		return true
	}
	key, sender := keyOf(p)
	f := s.flows[key]
	if f == nil {
		if len(s.flows) == maxFlows {
			s.closeQuietest()
		}
		f = &flow{flowKey: key, first: p.Time, last: p.Time, opener: sender}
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
			if minor.port != s.options.Port {
				delete(s.services, minor.serviceKey)
			}
		}
	}
}

// close credits a flow to its server's port. If that is a guess, the other port
// gets enough that two flows which share it outweigh the guess.
func (s *survey) close(f *flow) {
	delete(s.flows, f.flowKey)
	server, sure := s.server(f)
	credited := s.credit(f, server, f.score(server))
	credited.likely = true
	credited.sure = credited.sure || sure
	if client := 1 - server; f.ends[client].Port() != f.ends[server].Port() && (!sure || f.ends[client].Port() == s.options.Port) {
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
		v.played = true
		v.pushesLate = v.pushesLate || f.resumed[end]
		v.flows++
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
