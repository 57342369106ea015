package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
)

const (
	// MaxClients keeps a benchmark, with the receivers that it needs, within a few gigabytes.
	MaxClients = 10_000

	roomStream = deltamw.StreamID(1)
	roomTick   = time.Second / 30
	// The handshakes are done within leadIn ticks, in which nothing is published.
	leadIn = 4 * maxAckLag
	// Every client has a baseline after warmUp ticks, which the means leave out.
	warmUp = 3 * maxAckLag
	// A pass is timed in spans, after each of which the heap is measured.
	maxSpans = 16
	// No further pass begins once the earlier ones have taken this much CPU time.
	passLimit = 10 * time.Second
)

// RoomResult is what one Room spends on its clients. Figures are means over the ticks.
type RoomResult struct {
	Clients int `json:"clients"`
	// TickNS is the CPU time, on all cores, to take in the acks, publish, and
	// collect the packets. TickWallNS is the time that passes meanwhile.
	TickNS     float64 `json:"tick_ns"`
	TickWallNS float64 `json:"tick_wall_ns"`
	// ZstdNS is the time of one separate zstd encode. [Result.AddRoom] sets it.
	ZstdNS         float64 `json:"zstd_encode_ns"`
	EncodesPerTick float64 `json:"encodes_per_tick"`
	// SnapshotsPerTick is below Clients if the protocol skipped ticks.
	SnapshotsPerTick   float64 `json:"snapshots_per_tick"`
	SentBytesPerClient float64 `json:"sent_bytes_per_client"`
	HeapBytesPerClient float64 `json:"heap_bytes_per_client"`
}

// AddRoom has a Room serve the subject's states to that many clients, and adds
// what it costs. zstdNS is the yardstick's EncodeNS for the same trace.
func (r *Result) AddRoom(ctx context.Context, subject Subject, clients, passes int, zstdNS float64) error {
	script, err := rehearse(ctx, subject, clients)
	if err != nil {
		return err
	}
	r.Mismatches += script.mismatches
	if script.mismatches > 0 {
		r.FirstMismatch = script.firstMismatch
		return nil
	}
	room, err := script.measure(ctx, passes)
	if err == nil {
		room.ZstdNS, r.RoomResult = zstdNS, &room
	}
	return err
}

// span is the time that a run of ticks took.
type span struct{ cpu, wall time.Duration }

// measure takes each span from the pass that ran it fastest. Every pass does the same work.
func (s *script) measure(ctx context.Context, passes int) (result RoomResult, err error) {
	ticks := len(s.arrivals) - s.firstTimed()
	best := slices.Repeat([]span{{math.MaxInt64, math.MaxInt64}}, min(maxSpans, ticks))
	for start := processClock(); passes > 0 && processClock()-start < passLimit; passes-- {
		result, err = s.perform(ctx, best)
		if err != nil {
			return RoomResult{}, err
		}
	}
	var total span
	for _, each := range best {
		total.cpu += each.cpu
		total.wall += each.wall
	}
	result.TickNS = per(float64(total.cpu), ticks)
	result.TickWallNS = per(float64(total.wall), ticks)
	return result, nil
}

func (s *script) firstTimed() int { return leadIn + min(warmUp, len(s.subject.States)/2) }

func per(total float64, count int) float64 { return math.Round(100*total/float64(count)) / 100 }

// perform runs the server again with the recorded packets in place of the
// clients, so that all the time and heap of the process are the sender's. It
// lowers the times in best where it beats them, and returns the other figures.
func (s *script) perform(ctx context.Context, best []span) (RoomResult, error) {
	runtime.GC() // The pools outlast one collection.
	idleHeap := liveHeap()
	server, err := newServer(s.subject, s.clients)
	if err != nil {
		return RoomResult{}, err
	}
	play := func(from, to int) error {
		for tick := from; tick < to && ctx.Err() == nil; tick++ {
			if err := server.step(tick, s.arrivals[tick], nil); err != nil {
				return err
			}
		}
		return ctx.Err()
	}
	first := s.firstTimed()
	if err := play(0, first); err != nil {
		return RoomResult{}, err
	}

	before, ticks := server.stats(), len(s.arrivals)-first
	var heap float64
	for i := range best {
		startCPU, start := processClock(), time.Now()
		if err := play(first+i*ticks/len(best), first+(i+1)*ticks/len(best)); err != nil {
			return RoomResult{}, err
		}
		best[i] = span{min(best[i].cpu, processClock()-startCPU), min(best[i].wall, time.Since(start))}
		heap += liveHeap() - idleHeap
	}
	after := server.stats()
	if after.SentBytes != s.sentBytes {
		return RoomResult{}, fmt.Errorf("the timed pass sent %d bytes, and the verified one %d", after.SentBytes, s.sentBytes)
	}
	return RoomResult{
		Clients:            s.clients,
		EncodesPerTick:     per(float64(after.Encodes-before.Encodes), ticks),
		SnapshotsPerTick:   per(float64(after.Deltas+after.Fulls.Total()-before.Deltas-before.Fulls.Total()), ticks),
		SentBytesPerClient: per(float64(after.SentBytes-before.SentBytes)/float64(s.clients), ticks),
		HeapBytesPerClient: per(heap/float64(s.clients), len(best)),
	}, nil
}

func liveHeap() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// server is a game's loop over a Room of Endpoints. The same packets make it do the same.
type server struct {
	room   deltamw.Room
	ends   []*deltamw.Endpoint
	states [][]byte
}

func newServer(subject Subject, clients int) (*server, error) {
	s := &server{states: subject.States}
	config := deltamw.Config{Codecs: []codec.Codec{subject.Codec}, Rand: rand.NewChaCha8([32]byte{'s'})}
	for range clients {
		end, err := deltamw.NewEndpoint(config)
		if err != nil {
			return nil, err
		}
		if err := s.room.Join(end); err != nil {
			return nil, err
		}
		s.ends = append(s.ends, end)
	}
	return s, nil
}

func timeOf(tick int) time.Time { return time.Unix(0, 0).Add(time.Duration(tick) * roomTick) }

// step runs one tick. It adds the packets for client i to sent[i], unless sent is nil.
func (s *server) step(tick int, arrivals packets, sent []packets) error {
	now := timeOf(tick)
	for client, packet := range arrivals.all {
		if err := s.ends[client].Handle(packet, now); err != nil {
			return fmt.Errorf("a packet from client %d: %w", client, err)
		}
	}
	if frame := tick - leadIn; frame >= 0 {
		if err := s.room.Publish(roomStream, uint32(frame), s.states[frame]); err != nil {
			return fmt.Errorf("publishing frame %d: %w", frame, err)
		}
	}
	for client, end := range s.ends {
		for packet := range end.Outgoing(now) {
			if sent != nil {
				sent[client].add(client, packet.Bytes)
			}
		}
	}
	if s.room.Len() < len(s.ends) {
		return errors.New("a client's connection has ended")
	}
	return nil
}

func (s *server) stats() (total deltamw.Stats) {
	for _, end := range s.ends {
		stats := end.Stats()
		total.Add(&stats)
	}
	return total
}
