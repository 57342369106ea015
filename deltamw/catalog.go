package deltamw

import (
	"fmt"
	"maps"
	"slices"
	"unique"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/codec/learned"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

var (
	defaultCodecs = []codec.Codec{learned.New()}
	rawFormat     = newFormat(codec.Raw())
)

// format is a codec together with its schema, if it has one.
type format struct {
	codec codec.Codec
	// structured is the codec again, if it has a schema.
	structured codec.Structured
	// agreed is set if that schema is only a part of the local one.
	agreed codec.Agreed
	// key is equal for formats that can stand in for each other, and id is its hash.
	key unique.Handle[string]
	id  uint32
}

func newFormat(c codec.Codec) *format {
	f := &format{codec: c}
	f.structured, _ = c.(codec.Structured)
	identity := slices.Concat([]byte(c.Name()), []byte{0}, f.schema())
	f.key, f.id = unique.Make(string(identity)), wire.Sum(identity)
	return f
}

func (f *format) schema() []byte {
	if f.structured == nil {
		return nil
	}
	return f.structured.Schema()
}

// catalog is this end's codecs, and the offer that names them.
type catalog struct {
	formats []*format
	offer   wire.Offer
	encoded []byte
	// upgrade says whether the offer has the successors of the configured codecs.
	upgrade bool
	// configuredAs maps a successor's name to the name of the codec that brought it.
	configuredAs map[string]string
}

func newCatalog(config *Config) (*catalog, error) {
	if c, err := buildCatalog(config, true); err == nil {
		return c, nil
	}
	// Successors take room in the handshake, and a Config that fits without them is still valid.
	return buildCatalog(config, false)
}

func buildCatalog(config *Config, upgrade bool) (*catalog, error) {
	l := &config.Limits
	c := &catalog{upgrade: upgrade, configuredAs: map[string]string{}, offer: wire.Offer{
		MinVersion: wire.MinVersion, Version: wire.Version,
		Snapshot: l.Incoming, Streams: l.Streams, Records: l.PendingRecords, Queue: l.QueueBytes, Memory: l.Memory,
	}}
	codecs := config.Codecs
	if len(codecs) == 0 {
		codecs = defaultCodecs
	}
	var err error
	if c.offer.Default, err = c.list(codecs); err != nil {
		return nil, fmt.Errorf("%w: Codecs %w", ErrConfig, err)
	}
	for _, stream := range slices.Sorted(maps.Keys(config.StreamCodecs)) {
		list, err := c.list(config.StreamCodecs[stream])
		if err != nil {
			return nil, fmt.Errorf("%w: StreamCodecs[%d] %w", ErrConfig, stream, err)
		}
		if len(list) > 0 {
			c.offer.Lists = append(c.offer.Lists, wire.List{Stream: uint16(stream), Codecs: list})
		}
	}
	if len(c.offer.Lists) > wire.MaxLists {
		return nil, fmt.Errorf("%w: StreamCodecs has %d streams, the limit is %d", ErrConfig, len(c.offer.Lists), wire.MaxLists)
	}
	if c.encoded = c.offer.Append(nil); len(c.encoded) > wire.MaxOffer {
		return nil, fmt.Errorf("%w: the codecs and schemas take %d bytes of the handshake, the limit is %d",
			ErrConfig, len(c.encoded), wire.MaxOffer)
	}
	return c, nil
}

// list enters codecs into the catalog and returns their indexes.
func (c *catalog) list(codecs []codec.Codec) ([]byte, error) {
	if c.upgrade {
		codecs = c.withSuccessors(codecs)
	}
	var list []byte
	for i, each := range codecs {
		if each == nil {
			return nil, fmt.Errorf("has nil at index %d", i)
		}
		name := each.Name()
		if name == "" || len(name) > wire.MaxName {
			return nil, fmt.Errorf("has a codec named %q; a name takes 1 to %d bytes", name, wire.MaxName)
		}
		if _, twice := find(&c.offer, list, name); twice {
			return nil, fmt.Errorf("lists %q twice", name)
		}
		f := newFormat(each)
		index := slices.IndexFunc(c.formats, func(known *format) bool { return known.key == f.key })
		if index < 0 {
			if index = len(c.formats); index == wire.MaxCodecs {
				return nil, fmt.Errorf("brings the codecs to more than %d", wire.MaxCodecs)
			}
			c.formats = append(c.formats, f)
			c.offer.Codecs = append(c.offer.Codecs, wire.Codec{Name: name, Schema: f.schema()})
		}
		list = append(list, byte(index))
	}
	return list, nil
}

// withSuccessors returns codecs with the successors of each before it, the newest first.
func (c *catalog) withSuccessors(codecs []codec.Codec) []codec.Codec {
	var all []codec.Codec
	for _, configured := range codecs {
		at := len(all)
		all = append(all, configured)
		for len(all) <= wire.MaxCodecs {
			older, ok := all[at].(codec.Upgradable)
			if !ok || older.Successor() == nil {
				break
			}
			all = slices.Insert(all, at, older.Successor())
			c.configuredAs[all[at].Name()] = configured.Name()
		}
	}
	return all
}

// checker returns the format whose schema the states of a stream must follow, or nil.
func (c *catalog) checker(stream StreamID) *format {
	for _, index := range listOf(&c.offer, uint16(stream)) {
		if f := c.formats[index]; f.structured != nil {
			return f
		}
	}
	return nil
}

func listOf(offer *wire.Offer, stream uint16) []byte {
	for _, list := range offer.Lists {
		if list.Stream == stream {
			return list.Codecs
		}
	}
	return offer.Default
}

func find(offer *wire.Offer, list []byte, name string) (index byte, ok bool) {
	for _, index := range list {
		if offer.Codecs[index].Name == name {
			return index, true
		}
	}
	return 0, false
}
