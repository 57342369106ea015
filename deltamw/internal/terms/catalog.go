package terms

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// streamModelSize is what the streaming form of a codec is taken to hold at one end.
const streamModelSize = 256 << 10

// Wishes is the part of a Config that goes into an offer.
type Wishes struct {
	// Version is the newest wire version to speak.
	Version      int
	Limits       *Limits
	Codecs       []codec.Codec
	StreamCodecs map[uint16][]codec.Codec
	// Watched and ShortFrames are those of [wire.Offer].
	Watched, ShortFrames bool
}

// Catalog is this end's codecs, and the offer that names them. It never changes.
type Catalog struct {
	formats []*Format
	offer   wire.Offer
	encoded []byte
	// upgrade says whether the offer has the successors of the configured codecs.
	upgrade bool
	// streams says whether it has their streaming forms.
	streams bool
	// configuredAs maps a successor's name to the name of the codec that brought it.
	configuredAs map[string]string
}

// NewCatalog returns the catalog, or an error that wraps ErrConfig.
func NewCatalog(wishes Wishes) (*Catalog, error) {
	c, err := buildCatalog(wishes, true)
	if err == nil {
		return c, nil
	}
	// Successors and the fields of version 2 take room in the handshake, and a
	// Config that fits without them is still valid.
	c, err = buildCatalog(wishes, false)
	if err == nil {
		return c, nil
	}
	wishes.Version = wire.MinVersion
	return buildCatalog(wishes, false)
}

// Offer returns the encoded offer, which the caller must not change.
func (c *Catalog) Offer() []byte { return c.encoded }

// Version returns the newest wire version that this end speaks.
func (c *Catalog) Version() int { return c.offer.Version }

// ConfiguredName returns the name under which the Config has a format's codec.
func (c *Catalog) ConfiguredName(f *Format) string {
	return cmp.Or(c.configuredAs[f.Codec.Name()], f.Codec.Name())
}

func buildCatalog(wishes Wishes, upgrade bool) (*Catalog, error) {
	l := wishes.Limits
	c := &Catalog{upgrade: upgrade, configuredAs: map[string]string{}, offer: wire.Offer{
		MinVersion: wire.MinVersion, Version: wishes.Version,
		Snapshot: l.Incoming, Streams: l.Streams, Records: l.PendingRecords, Queue: l.QueueBytes, Memory: l.Memory,
		Watched: wishes.Watched, ShortFrames: wishes.ShortFrames,
	}}
	c.streams = RoomForModels(l.Memory, l.Snapshot) >= streamModelSize
	var err error
	c.offer.Default, err = c.list(wishes.Codecs)
	if err != nil {
		return nil, fmt.Errorf("%w: Codecs %w", report.ErrConfig, err)
	}
	for _, stream := range slices.Sorted(maps.Keys(wishes.StreamCodecs)) {
		list, err := c.list(wishes.StreamCodecs[stream])
		if err != nil {
			return nil, fmt.Errorf("%w: StreamCodecs[%d] %w", report.ErrConfig, stream, err)
		}
		if len(list) > 0 {
			c.offer.Lists = append(c.offer.Lists, wire.List{Stream: stream, Codecs: list})
		}
	}
	if len(c.offer.Lists) > wire.MaxLists {
		return nil, fmt.Errorf("%w: StreamCodecs has %d streams, the limit is %d", report.ErrConfig, len(c.offer.Lists), wire.MaxLists)
	}
	c.encoded = c.offer.Append(nil)
	if len(c.encoded) > wire.MaxOffer {
		return nil, fmt.Errorf("%w: the codecs and schemas take %d bytes of the handshake, the limit is %d",
			report.ErrConfig, len(c.encoded), wire.MaxOffer)
	}
	return c, nil
}

// list enters codecs into the catalog and returns their indexes.
func (c *Catalog) list(codecs []codec.Codec) ([]byte, error) {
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
		if !c.streams {
			f.Streamer = nil
		}
		index := slices.IndexFunc(c.formats, func(known *Format) bool { return known.Key == f.Key })
		if index < 0 {
			index = len(c.formats)
			if index == wire.MaxCodecs {
				return nil, fmt.Errorf("brings the codecs to more than %d", wire.MaxCodecs)
			}
			c.formats = append(c.formats, f)
			c.offer.Codecs = append(c.offer.Codecs, wire.Codec{Name: name, Schema: f.schema(), Streams: f.Streamer != nil})
		}
		list = append(list, byte(index))
	}
	return list, nil
}

// withSuccessors returns codecs with the successors of each before it, the newest first.
func (c *Catalog) withSuccessors(codecs []codec.Codec) []codec.Codec {
	var all []codec.Codec
	for _, configured := range codecs {
		at := len(all)
		all = append(all, configured)
		for len(all) <= wire.MaxCodecs {
			older, ok := all[at].(Upgradable)
			if !ok || older.Successor() == nil {
				break
			}
			all = slices.Insert(all, at, older.Successor())
			c.configuredAs[all[at].Name()] = configured.Name()
		}
	}
	return all
}

// Checker returns the format whose schema the states of a stream must follow, or nil.
func (c *Catalog) Checker(stream uint16) *Format {
	for _, index := range listOf(&c.offer, stream) {
		if f := c.formats[index]; f.Structured != nil {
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
