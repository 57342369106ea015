package deltamw_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
)

// revision is a codec under another name, which records that it was used.
type revision struct {
	codec.Codec
	name      string
	successor codec.Codec
	used      *string
}

func (r revision) Name() string           { return r.name }
func (r revision) Successor() codec.Codec { return r.successor }

func (r revision) Encode(dst []byte, base codec.Baseline, target []byte) ([]byte, codec.Memo, error) {
	*r.used = r.name
	return r.Codec.Encode(dst, base, target)
}

// revisions returns the codec of the first name, each succeeded by the next.
func revisions(used *string, names ...string) codec.Codec {
	var first codec.Codec
	for _, name := range slices.Backward(names) {
		first = revision{Codec: learned.New(), name: name, successor: first, used: used}
	}
	return first
}

func TestEndsUseTheNewestSuccessorThatBothHave(t *testing.T) {
	for name, c := range map[string]struct {
		server, client []string
		want           string
	}{
		"both new":       {[]string{"a", "b", "c"}, []string{"a", "b", "c"}, "c"},
		"older client":   {[]string{"a", "b", "c"}, []string{"a", "b"}, "b"},
		"oldest client":  {[]string{"a", "b", "c"}, []string{"a"}, "a"},
		"oldest server":  {[]string{"a"}, []string{"a", "b"}, "a"},
		"no room for it": {[]string{"a", strings.Repeat("b", 100)}, []string{"a", strings.Repeat("b", 100)}, "a"},
	} {
		t.Run(name, func(t *testing.T) {
			var used string
			var ends [2]*deltamw.Endpoint
			for i, names := range [][]string{c.server, c.client} {
				end, err := deltamw.NewEndpoint(deltamw.Config{Codecs: []codec.Codec{revisions(&used, names...)}})
				if err != nil {
					t.Fatal(err)
				}
				ends[i] = end
			}
			ends[1].Connect()
			if err := ends[0].Publish(0, 1, make([]byte, 500)); err != nil {
				t.Fatal(err)
			}
			now := time.Unix(1e9, 0)
			for turn := range 40 {
				now = now.Add(10 * time.Millisecond)
				for packet := range ends[turn%2].Outgoing(now) {
					if err := ends[1-turn%2].Handle(packet.Bytes, now); err != nil {
						t.Fatal(err)
					}
				}
			}
			if used != c.want {
				t.Errorf("the server encoded with %q, want %q", used, c.want)
			}
			if agreed, _ := ends[0].Codec(0); agreed != "a" {
				t.Errorf("Codec reports %q, and not the configured codec", agreed)
			}
		})
	}
}
