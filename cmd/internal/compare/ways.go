package compare

import (
	"context"
	"strings"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/internal/bench"
	"github.com/tickdelta/tickdelta/transport"
)

// playFunc plays a script into a ledger, and returns what holds both ends' memory.
type playFunc func(context.Context, *script, *ledger) (ends any, err error)

// way is one way to send a trace.
type way struct {
	name string
	play playFunc

	tickdelta bool
	// needsState says that it is right only for complete state.
	needsState bool
	// code is the lines that a game adds for it.
	code []string
}

// coding is a choice of codec, by its name in package bench, and the setting that makes it.
type coding struct{ name, setting string }

var (
	byDefault  = coding{}
	byProtobuf = coding{"protobuf", "Codecs: []codec.Codec{protobuf.New(), learned.New()}"}
	// It takes only snapshots, so the game's other streams must keep the default.
	byFields = coding{"fields", "StreamCodecs: map[deltamw.StreamID][]codec.Codec{stream: {fields.New(gameSchema)}}"}
)

// waysFor returns the ways that fit a script. Those of tickdelta come in the order of the work that they take.
func waysFor(s *script) []way {
	reliable := s.Lane == transport.Reliable
	form := ""
	if reliable {
		form = " stream"
	}
	ways := []way{
		{name: "none", play: throughFilter(noFilter)},
		{name: "snappy", play: throughFilter(snappyFilter)},
		{name: "deflate" + form, play: throughFilter(deflateFilter)},
		{name: "zstd" + form, play: throughFilter(zstdFilter)},
	}
	if reliable && s.byteStream {
		ways = append(ways, way{name: "netconn", play: throughFilter(netconnFilter), tickdelta: true, code: []string{
			"conn = netconn.Server(conn, netconn.Config{}) // at the server",
			"conn = netconn.Client(conn, netconn.Config{}) // at the client",
		}})
	}
	codings := []coding{byDefault, byProtobuf}
	for _, c := range codings {
		if reliable {
			ways = append(ways, endpointWay(deltamw.Every, c, false))
		} else {
			ways = append(ways, endpointWay(deltamw.Arrival, c, false))
		}
	}
	if !s.mayBeState() {
		return ways
	}
	if len(s.recording.Meta.Types) > 0 {
		codings = append(codings, byFields)
	}
	for _, c := range codings {
		ways = append(ways, endpointWay(deltamw.Latest, c, false))
		// Chained has no effect where there is an unreliable lane.
		if s.lanes().Unreliable == 0 {
			ways = append(ways, endpointWay(deltamw.Latest, c, true))
		}
	}
	return ways
}

var calls = map[deltamw.Delivery]struct{ method, arguments string }{
	deltamw.Every:   {"Send", "stream, message"},
	deltamw.Arrival: {"Post", "stream, tick, datagram"},
	deltamw.Latest:  {"Publish", "stream, tick, state"},
}

func endpointWay(delivery deltamw.Delivery, c coding, chained bool) way {
	call := calls[delivery]
	name := []string{call.method}
	var settings []string
	if c != byDefault {
		name = append(name, c.name)
		settings = append(settings, c.setting)
	}
	if chained {
		name = append(name, "chained")
		settings = append(settings, "Chained: true")
	}
	return way{
		name:       strings.Join(name, ", "),
		tickdelta:  true,
		needsState: delivery == deltamw.Latest,
		code: []string{
			"conn, err := deltamw.Wrap(channel, deltamw.Config{" + strings.Join(settings, ", ") + "}) // at both ends",
			"err = conn." + call.method + "(" + call.arguments + ")",
		},
		play: func(ctx context.Context, s *script, books *ledger) (any, error) {
			config := deltamw.Config{Chained: chained}
			messages := s.messages
			if c != byDefault {
				subject, err := bench.Prepare(c.name, s.recording)
				if err != nil {
					return nil, err
				}
				config.Codecs = []codec.Codec{subject.Codec}
				messages = subject.States[:len(messages)]
			}
			return playEndpoints(ctx, s, books, config, delivery, messages)
		},
	}
}
