package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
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
	warmUp      = 3 * maxAckLag
	heapSamples = 16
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
func (r *Result) AddRoom(ctx context.Context, subject Subject, clients int, zstdNS float64) error {
	script, err := rehearse(ctx, subject, clients)
	if err != nil {
		return err
	}
	if r.Mismatches += script.mismatches; script.mismatches > 0 {
		r.FirstMismatch = script.firstMismatch
		return nil
	}
	room, err := script.perform(ctx)
	if err == nil {
		room.ZstdNS, r.RoomResult = zstdNS, &room
	}
	return err
}

// perform runs the server again with the recorded packets in place of the
// clients, so that all the time and heap of the process are the sender's.
func (s *script) perform(ctx context.Context) (RoomResult, error) {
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
	first := leadIn + min(warmUp, len(s.subject.States)/2)
	if err := play(0, first); err != nil {
		return RoomResult{}, err
	}

	before, ticks := server.stats(), len(s.arrivals)-first
	samples := min(heapSamples, ticks)
	var cpu, wall time.Duration
	var heap float64
	for i := range samples {
		startCPU, start := processClock(), time.Now()
		if err := play(first+i*ticks/samples, first+(i+1)*ticks/samples); err != nil {
			return RoomResult{}, err
		}
		cpu, wall = cpu+processClock()-startCPU, wall+time.Since(start)
		heap += liveHeap() - idleHeap
	}
	after := server.stats()
	if after.SentBytes != s.sentBytes {
		return RoomResult{}, fmt.Errorf("the timed pass sent %d bytes, and the verified one %d", after.SentBytes, s.sentBytes)
	}
	mean := func(total float64, count int) float64 { return math.Round(100*total/float64(count)) / 100 }
	return RoomResult{
		Clients:            s.clients,
		TickNS:             mean(float64(cpu), ticks),
		TickWallNS:         mean(float64(wall), ticks),
		EncodesPerTick:     mean(float64(after.Encodes-before.Encodes), ticks),
		SnapshotsPerTick:   mean(float64(after.Deltas+after.Fulls.Total()-before.Deltas-before.Fulls.Total()), ticks),
		SentBytesPerClient: mean(float64(after.SentBytes-before.SentBytes)/float64(s.clients), ticks),
		HeapBytesPerClient: mean(heap/float64(s.clients), samples),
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
		total.Add(new(end.Stats()))
	}
	return total
}
