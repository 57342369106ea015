package vectors

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/transport"
)

var lanes = transport.Limits{Reliable: packetSize, Unreliable: packetSize}

// player is the client of a vector. It carries out commands, and returns the lines that follow from them.
type player struct {
	*testing.T
	settings
	end      *deltamw.Endpoint
	trackers map[deltamw.StreamID]*schema.Tracker
	// out has the lines for the packets of the last step, in version 2.
	out []string

	// The generator's hooks.
	onMessage func(deltamw.Message)
	onPacket  func(deltamw.Packet)
}

func newPlayer(t *testing.T, dir string) *player {
	return &player{
		T: t, settings: newSettings(dir), trackers: map[deltamw.StreamID]*schema.Tracker{},
		onMessage: func(deltamw.Message) {}, onPacket: func(deltamw.Packet) {},
	}
}

func (p *player) do(command string) []string {
	words := strings.Fields(command)
	number := func(i int) int { return testkit.Must(strconv.Atoi(words[i])) }
	submit := func(call func(deltamw.StreamID, uint32, []byte) error) []string {
		return p.settle(number(1), call(deltamw.StreamID(number(2)), uint32(testkit.Must(strconv.ParseUint(words[3], 10, 32))), testkit.Must(hex.DecodeString(words[4]))))
	}
	switch words[0] {
	case "connect":
		p.start()
		return p.settle(number(1), nil)
	case "reattach":
		return p.settle(number(1), p.end.Reattach(lanes, clock(number(1))))
	case "wait":
		return p.settle(number(1), nil)
	case "packet":
		return p.settle(number(1), p.end.Handle(testkit.Must(hex.DecodeString(words[2])), clock(number(1))))
	case "send":
		return submit(p.end.SendAt)
	case "post":
		return submit(p.end.Post)
	case "publish":
		return submit(p.end.Publish)
	}
	if err := p.apply(command); err != nil {
		p.Fatal(err)
	}
	return nil
}

func (p *player) start() {
	for stream, s := range p.entities {
		p.trackers[stream] = schema.NewTracker(s)
	}
	p.end = testkit.Must(deltamw.NewEndpoint(p.config))
	p.end.Connect()
}

func (p *player) settle(ms int, err error) (results []string) {
	if err != nil {
		results = append(results, "error "+p.cause(err))
	}
	for m := range p.end.Incoming() {
		p.onMessage(m)
		results = append(results, "message "+spellMessage(m))
		if tracker, ok := p.trackers[m.Stream]; ok {
			types := p.entities[m.Stream].Types()
			for _, change := range testkit.Must(tracker.Update(m.Bytes)) {
				results = append(results, describe(change, types[change.Type]))
			}
		}
	}
	var replies []string
	p.out = nil
	for packet := range p.end.Outgoing(clock(ms)) {
		p.onPacket(packet)
		if p.version == 1 {
			replies = appendReplies(replies, packet.Bytes)
		} else {
			p.out = append(p.out, fmt.Sprintf("out %v %x", packet.Lane, packet.Bytes))
		}
	}
	slices.Sort(replies)
	return append(results, slices.Compact(replies)...)
}

func appendReplies(replies []string, packet []byte) []string {
	for _, frame := range split(packet, 1) {
		if frame.Kind != wire.KindHello && frame.Kind != wire.KindPing && frame.Kind != wire.KindClose {
			replies = append(replies, fmt.Sprintf("reply %x", frame.Bytes))
		}
	}
	return replies
}

func split(packet []byte, version int) (frames []wire.Frame) {
	for len(packet) > 0 {
		frame, rest, err := wire.Split(packet, version)
		frames = append(frames, testkit.Must(frame, err))
		packet = rest
	}
	return frames
}

func (p *player) cause(err error) string {
	for _, known := range []struct {
		err  error
		name string
	}{
		{deltamw.ErrMisbehaving, "misbehaving"}, {deltamw.ErrIncompatible, "incompatible"}, {deltamw.ErrPeerClosed, "peerclosed"},
		{deltamw.ErrPeerRestarted, "peerrestarted"}, {deltamw.ErrTooLarge, "toolarge"}, {deltamw.ErrTooManyStreams, "toomanystreams"},
		{deltamw.ErrFormat, "format"}, {deltamw.ErrChecksum, "checksum"}, {deltamw.ErrMalformed, "malformed"},
	} {
		if errors.Is(err, known.err) {
			return known.name
		}
	}
	p.Fatalf("vectors have no name for this error: %v", err)
	return ""
}

func describe(change schema.Change, t schema.Type) string {
	words := []string{fmt.Sprintf("%s %d %d %d", change.Event, change.Type, change.ID, change.Generation)}
	for i, field := range t.Fields {
		value := change.Field(i)
		if change.Event == schema.Removed || change.Event == schema.Changed && value.Equal(change.Old.Field(i)) {
			continue
		}
		var texts []string
		switch {
		case value.Hidden():
			texts = []string{"hidden"}
		case value.Null():
			texts = []string{"null"}
		default:
			for item := range value.All() {
				texts = append(texts, spell(item, field.Kind))
			}
		}
		words = append(words, fmt.Sprintf("%d=%s", i, strings.Join(texts, ",")))
	}
	return strings.Join(words, " ")
}

func spell(v schema.Value, kind schema.Kind) string {
	switch kind {
	case schema.Bool:
		return strconv.FormatBool(v.Bool())
	case schema.Int:
		return strconv.FormatInt(v.Int(), 10)
	case schema.Uint:
		return strconv.FormatUint(v.Uint(), 10)
	case schema.String, schema.Bytes:
		return fmt.Sprintf("x%x", v.Bytes())
	case schema.Quaternion:
		var texts []string
		for _, component := range v.Quaternion() {
			texts = append(texts, strconv.Itoa(int(float64(float32(component))*10000)))
		}
		return strings.Join(texts, "/")
	}
	if math.IsNaN(v.Float64()) {
		return "nan"
	}
	return fmt.Sprintf("%x", math.Float64bits(v.Float64()))
}
