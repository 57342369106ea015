package vectors

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/fields"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
	"github.com/tickdelta/tickdelta/deltamw/codec/vcdiff"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/transport"
)

var lanes = transport.Limits{Reliable: 1200, Unreliable: 1200}

// player is the client of a vector. It carries out commands, and returns the lines that follow from them.
type player struct {
	*testing.T
	dir      string
	config   deltamw.Config
	end      *deltamw.Endpoint
	trackers map[deltamw.StreamID]tracker

	// The generator's hooks.
	onMessage func(deltamw.Message)
	onPacket  func(deltamw.Packet)
}

type tracker struct {
	*schema.Tracker
	types []schema.Type
}

func newPlayer(t *testing.T, dir string) *player {
	return &player{
		T: t, dir: dir, trackers: map[deltamw.StreamID]tracker{},
		config:    deltamw.Config{StreamCodecs: map[deltamw.StreamID][]codec.Codec{}},
		onMessage: func(deltamw.Message) {}, onPacket: func(deltamw.Packet) {},
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func clock(ms int) time.Time { return time.UnixMilli(int64(ms)).AddDate(30, 0, 0) }

func instanceIDs(ids ...uint64) *bytes.Reader {
	return bytes.NewReader(must(binary.Append(nil, binary.LittleEndian, ids)))
}

func newCodec(name string, s *schema.Schema) codec.Codec {
	switch name {
	case "learned":
		return learned.New()
	case "vcdiff":
		return vcdiff.New()
	case "fields":
		return fields.New(s)
	case "mask":
		return fields.NewMask(s)
	}
	return codec.Raw()
}

func (p *player) do(command string) []string {
	words := strings.Fields(command)
	number := func(i int) int { return must(strconv.Atoi(words[i])) }
	load := func(i int) *schema.Schema {
		if i >= len(words) {
			return nil
		}
		return must(schema.Load(filepath.Join(p.dir, words[i])))
	}
	switch words[0] {
	case "ids":
		var ids []uint64
		for _, word := range words[1:] {
			ids = append(ids, must(strconv.ParseUint(word, 16, 64)))
		}
		p.config.Rand = instanceIDs(ids...)
	case "limits":
		p.config.Limits = deltamw.Limits{Snapshot: number(1), Streams: number(2), Errors: number(3)}
	case "codec":
		if list := []codec.Codec{newCodec(words[2], load(3))}; words[1] == "*" {
			p.config.Codecs = list
		} else {
			p.config.StreamCodecs[deltamw.StreamID(number(1))] = list
		}
	case "entities":
		s := load(2)
		p.trackers[deltamw.StreamID(number(1))] = tracker{schema.NewTracker(s), s.Types()}
	case "connect":
		p.end = must(deltamw.NewEndpoint(p.config))
		p.end.Connect()
		return p.settle(number(1), nil)
	case "reattach":
		return p.settle(number(1), p.end.Reattach(lanes, clock(number(1))))
	case "wait":
		return p.settle(number(1), nil)
	case "packet":
		return p.settle(number(1), p.end.Handle(must(hex.DecodeString(words[2])), clock(number(1))))
	default:
		p.Fatalf("unknown command %q", command)
	}
	return nil
}

func (p *player) settle(ms int, err error) (results []string) {
	if err != nil {
		results = append(results, "error "+p.cause(err))
	}
	for m := range p.end.Incoming() {
		p.onMessage(m)
		order := strings.ToLower(m.Delivery.String())
		if m.Late {
			order = "late"
		}
		sum := sha256.Sum256(m.Bytes)
		results = append(results, fmt.Sprintf("message %d %s %d %d %x", m.Stream, order, m.Tick, len(m.Bytes), sum[:4]))
		if t, ok := p.trackers[m.Stream]; ok {
			for _, change := range must(t.Update(m.Bytes)) {
				results = append(results, describe(change, t.types[change.Type]))
			}
		}
	}
	var replies []string
	for packet := range p.end.Outgoing(clock(ms)) {
		p.onPacket(packet)
		for _, frame := range split(packet.Bytes) {
			if frame.Kind != wire.KindHello && frame.Kind != wire.KindPing && frame.Kind != wire.KindClose {
				replies = append(replies, fmt.Sprintf("reply %x", frame.Bytes))
			}
		}
	}
	slices.Sort(replies)
	return append(results, slices.Compact(replies)...)
}

func split(packet []byte) (frames []wire.Frame) {
	for len(packet) > 0 {
		frame, rest, err := wire.Split(packet, 1)
		frames, packet = append(frames, must(frame, err)), rest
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
