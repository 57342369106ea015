package vectors

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/fields"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
	"github.com/tickdelta/tickdelta/deltamw/codec/protobuf"
	"github.com/tickdelta/tickdelta/deltamw/codec/vcdiff"
	"github.com/tickdelta/tickdelta/deltamw/internal/terms"
	"github.com/tickdelta/tickdelta/deltamw/schema"
)

// settings is what the lines before a vector's first step say.
type settings struct {
	// dir has the schema files.
	dir     string
	version int
	config  deltamw.Config
	// entities has the schemas of the streams whose changes are spelled out.
	entities map[deltamw.StreamID]*schema.Schema
	// serverID is set in a vector whose client sends.
	serverID uint64
}

func newSettings(dir string) settings {
	return settings{
		dir: dir, version: 1, entities: map[deltamw.StreamID]*schema.Schema{},
		config: deltamw.Config{StreamCodecs: map[deltamw.StreamID][]codec.Codec{}},
	}
}

func (s *settings) apply(line string) (err error) {
	name, rest, _ := strings.Cut(line, " ")
	limits := &s.config.Limits
	var stream deltamw.StreamID
	switch name {
	case "needs":
	case "version":
		_, err = fmt.Sscan(rest, &s.version)
	case "limits":
		_, err = fmt.Sscan(rest, &limits.Snapshot, &limits.Streams, &limits.Errors)
	case "redundant":
		_, err = fmt.Sscan(rest, &stream)
		s.config.Redundant = append(s.config.Redundant, stream)
	case "?":
		_, err = fmt.Sscanf(rest, "server %x", &s.serverID)
	case "ids":
		err = s.setIDs(strings.Fields(rest))
	case "codec":
		err = s.setCodec(rest)
	case "entities":
		err = s.setEntities(rest)
	default:
		return fmt.Errorf("unknown setting %q", line)
	}
	if err != nil {
		return fmt.Errorf("setting %q: %w", line, err)
	}
	return nil
}

func (s *settings) setIDs(words []string) error {
	ids := make([]uint64, len(words))
	for i, word := range words {
		id, err := strconv.ParseUint(word, 16, 64)
		if err != nil {
			return err
		}
		ids[i] = id
	}
	s.config.Rand = instanceIDs(ids...)
	return nil
}

func (s *settings) setCodec(words string) (err error) {
	streamOrAll, words, _ := strings.Cut(words, " ")
	name, file, hasSchema := strings.Cut(words, " ")
	var loaded *schema.Schema
	if hasSchema {
		loaded, err = schema.Load(filepath.Join(s.dir, file))
		if err != nil {
			return err
		}
	}
	c := newCodec(name, loaded)
	if c == nil {
		return fmt.Errorf("there is no codec %q for these arguments", name)
	}
	if streamOrAll == "*" {
		s.config.Codecs = []codec.Codec{c}
		return nil
	}
	var stream deltamw.StreamID
	_, err = fmt.Sscan(streamOrAll, &stream)
	s.config.StreamCodecs[stream] = []codec.Codec{c}
	return err
}

func (s *settings) setEntities(words string) (err error) {
	var stream deltamw.StreamID
	var file string
	if _, err := fmt.Sscan(words, &stream, &file); err != nil {
		return err
	}
	s.entities[stream], err = schema.Load(filepath.Join(s.dir, file))
	return err
}

func instanceIDs(ids ...uint64) io.Reader {
	var all []byte
	for _, id := range ids {
		all = binary.LittleEndian.AppendUint64(all, id)
	}
	return bytes.NewReader(all)
}

// withoutSuccessor keeps a codec from bringing a newer one into the offer, since a vector names all that is offered.
type withoutSuccessor struct{ codec.Structured }

// newCodec returns nil for an unknown name, or for a codec that lacks its schema.
func newCodec(name string, s *schema.Schema) codec.Codec {
	switch {
	case name == "raw":
		return codec.Raw()
	case name == "learned":
		return learned.New()
	case name == "protobuf":
		return protobuf.New()
	case name == "vcdiff":
		return vcdiff.New()
	case s == nil:
	case name == "mask":
		return fields.NewMask(s)
	case name == "fields":
		return withoutSuccessor{fields.New(s)}
	case name == "fields2":
		return fields.New(s).(terms.Upgradable).Successor()
	}
	return nil
}
