package tunnel

import (
	"maps"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
	"github.com/tickdelta/tickdelta/deltamw/codec/protobuf"
	"github.com/tickdelta/tickdelta/deltamw/codec/vcdiff"
	"github.com/tickdelta/tickdelta/deltamw/codec/zstd"
)

const (
	// DefaultCodec codes whatever is not protobuf, unless a rule gives it another codec.
	DefaultCodec = "learned"
	// protobufCodec finds by itself what is protobuf, and leaves the rest to a DefaultCodec inside it.
	protobufCodec = "protobuf"
)

var codecs = map[string]codec.Codec{
	DefaultCodec:  learned.New(),
	protobufCodec: protobuf.New(),
	"vcdiff":      vcdiff.New(),
	"zstd":        zstd.New(),
	"raw":         codec.Raw(),
}

// Codecs returns the names that a rule's codec may have.
func Codecs() []string { return slices.Sorted(maps.Keys(codecs)) }

// ServerConfig returns the codecs of a server with the given rules. A client
// that lacks a rule's codec gets the default one.
func ServerConfig(rules []Rule) deltamw.Config {
	config := deltamw.Config{
		Codecs:       []codec.Codec{codecs[protobufCodec], codecs[DefaultCodec]},
		StreamCodecs: map[deltamw.StreamID][]codec.Codec{},
	}
	for i, rule := range rules {
		switch rule.Codec {
		case "":
		case DefaultCodec:
			config.StreamCodecs[RuleStream(i)] = []codec.Codec{codecs[DefaultCodec]}
		default:
			config.StreamCodecs[RuleStream(i)] = []codec.Codec{codecs[rule.Codec], codecs[DefaultCodec]}
		}
	}
	return config
}

// ClientConfig returns the codecs of a client: every one that a rule can name.
func ClientConfig() deltamw.Config {
	config := deltamw.Config{Codecs: []codec.Codec{codecs[protobufCodec], codecs[DefaultCodec]}}
	for _, name := range Codecs() {
		if name != protobufCodec && name != DefaultCodec {
			config.Codecs = append(config.Codecs, codecs[name])
		}
	}
	return config
}
