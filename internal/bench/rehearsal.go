package bench

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
)

// A client's acks are between minAckLag and maxAckLag ticks late.
const (
	minAckLag = 2
	maxAckLag = 9
)

// packets is a list of packets, each with the number of its client.
type packets []byte

func (p *packets) add(client int, packet []byte) {
	*p = binary.LittleEndian.AppendUint16(*p, uint16(client))
	*p = binary.LittleEndian.AppendUint16(*p, uint16(len(packet)))
	*p = append(*p, packet...)
}

func (p packets) all(yield func(client int, packet []byte) bool) {
	for len(p) > 0 {
		end := 4 + int(binary.LittleEndian.Uint16(p[2:]))
		if !yield(int(binary.LittleEndian.Uint16(p)), p[4:end]) {
			return
		}
		p = p[end:]
	}
}

// script is what real clients sent to a server, and what they made of its answers.
type script struct {
	subject Subject
	clients int
	// arrivals has the packets that reach the server in each tick.
	arrivals      []packets
	sentBytes     uint64
	mismatches    int
	firstMismatch string
}

// rehearse serves clients that decode every snapshot and compare it with the trace.
func rehearse(ctx context.Context, subject Subject, count int) (*script, error) {
	server, err := newServer(subject, count)
	if err != nil {
		return nil, err
	}
	clients, err := newClients(subject.Codec, count)
	if err != nil {
		return nil, err
	}
	s := &script{subject: subject, clients: count, arrivals: make([]packets, leadIn+len(subject.States))}
	sent, jitter := make([]packets, count), rand.New(rand.NewPCG(1, 1))
	for tick := range s.arrivals {
		if err := cmp.Or(ctx.Err(), server.step(tick, s.arrivals[tick], sent)); err != nil {
			return nil, err
		}
		var cores errgroup.Group
		for first, stride := 0, runtime.GOMAXPROCS(0); first < stride; first++ {
			cores.Go(func() error {
				for i := first; i < count; i += stride {
					if err := clients[i].step(tick, sent[i], subject.States); err != nil {
						return fmt.Errorf("client %d at frame %d: %w", i, tick-leadIn, err)
					}
					sent[i] = sent[i][:0]
				}
				return nil
			})
		}
		if err := cores.Wait(); err != nil {
			return nil, err
		}
		for i := range clients {
			// Without the jitter, clients with equal lag would have equal memos and share their encodes.
			if due := tick + minAckLag + i%(maxAckLag-minAckLag) + jitter.IntN(2); due < len(s.arrivals) {
				s.arrivals[due] = append(s.arrivals[due], clients[i].replies...)
			}
		}
	}
	for i := range clients {
		c := &clients[i]
		if c.end.Stats().Installed == 0 {
			return nil, fmt.Errorf("client %d got no snapshot in %d frames", i, len(subject.States))
		}
		s.mismatches, s.firstMismatch = s.mismatches+c.mismatches, cmp.Or(s.firstMismatch, c.firstMismatch)
	}
	s.sentBytes = server.stats().SentBytes
	return s, nil
}

type client struct {
	number        int
	end           *deltamw.Endpoint
	replies       packets
	mismatches    int
	firstMismatch string
}

func newClients(c codec.Codec, count int) ([]client, error) {
	config := deltamw.Config{Codecs: []codec.Codec{c}, Rand: rand.NewChaCha8([32]byte{'c'})}
	clients := make([]client, count)
	for i := range clients {
		end, err := deltamw.NewEndpoint(config)
		if err != nil {
			return nil, err
		}
		end.Connect()
		clients[i] = client{number: i, end: end}
	}
	return clients, nil
}

func (c *client) step(tick int, arrivals packets, states [][]byte) error {
	now := timeOf(tick)
	for _, packet := range arrivals.all {
		if err := c.end.Handle(packet, now); err != nil {
			return err
		}
	}
	for message := range c.end.Incoming() {
		if !bytes.Equal(message.Bytes, states[message.Tick]) {
			c.mismatches++
			if c.mismatches == 1 {
				c.firstMismatch = fmt.Sprintf("frame %d: client %d installed other bytes", message.Tick, c.number)
			}
		}
	}
	c.replies = c.replies[:0]
	for packet := range c.end.Outgoing(now) {
		c.replies.add(c.number, packet.Bytes)
	}
	return nil
}
