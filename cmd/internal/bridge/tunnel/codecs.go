package tunnel

import (
	"maps"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
	"github.com/tickdelta/tickdelta/deltamw/codec/vcdiff"
	"github.com/tickdelta/tickdelta/deltamw/codec/zstd"
)

// DefaultCodec codes whatever no rule gives another codec.
const DefaultCodec = "learned"

var codecs = map[string]codec.Codec{
	DefaultCodec: learned.New(),
	"vcdiff":     vcdiff.New(),
	"zstd":       zstd.New(),
	"raw":        codec.Raw(),
}

// Codecs returns the names that a rule's codec may have.
func Codecs() []string { return slices.Sorted(maps.Keys(codecs)) }

// ServerConfig returns the codecs of a server with the given rules. A client
// that lacks a rule's codec gets the default one.
func ServerConfig(rules []Rule) deltamw.Config {
	config := deltamw.Config{
		Codecs:       []codec.Codec{codecs[DefaultCodec]},
		StreamCodecs: map[deltamw.StreamID][]codec.Codec{},
	}
	for i, rule := range rules {
		if named := codecs[rule.Codec]; named != nil && rule.Codec != DefaultCodec {
			config.StreamCodecs[RuleStream(i)] = []codec.Codec{named, codecs[DefaultCodec]}
		}
	}
	return config
}

// ClientConfig returns the codecs of a client: every one that a rule can name.
func ClientConfig() deltamw.Config {
	config := deltamw.Config{Codecs: []codec.Codec{codecs[DefaultCodec]}}
	for _, name := range Codecs() {
		if name != DefaultCodec {
			config.Codecs = append(config.Codecs, codecs[name])
		}
	}
	return config
}
