package wire

import (
	"encoding/binary"
	"math"
)

const (
	// MaxOffer bounds an encoded Offer.
	MaxOffer = 64 << 10
	// MaxHelloOverhead is the most that a hello adds to its share of an offer.
	MaxHelloOverhead = 32
	// MaxHelloParts lets the largest offer through the smallest packets.
	MaxHelloParts = 1024
	// MaxCodecs bounds the codecs of an offer.
	MaxCodecs = 255
	// MaxLists bounds its streams with codecs of their own.
	MaxLists = 1024
	// MaxName bounds the name of a codec.
	MaxName = 64
)

const magic = "tdlt"

// Hello introduces an instance and carries one piece of its offer. Its layout
// is the same in every version.
type Hello struct {
	From uint64
	// Echo is the instance that this hello answers, or zero.
	Echo         uint64
	Index, Count int
	Data         []byte
}

// Append appends the message to dst.
func (m Hello) Append(dst []byte) []byte {
	start := len(dst)
	dst = append(append(dst, byte(KindHello)), magic...)
	dst = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(dst, m.From), m.Echo)
	dst = appendNumbers(dst, uint64(m.Count), uint64(m.Index))
	return seal(append(dst, m.Data...), start, new(Key))
}

// Hello verifies and parses a frame of KindHello.
func (f Frame) Hello() (Hello, error) {
	if err := f.Verify(new(Key)); err != nil {
		return Hello{}, err
	}
	r := reader{rest: f.body}
	if string(r.take(len(magic), "magic")) != magic {
		r.fail("a hello lacks the magic %q", magic)
	}
	m := Hello{
		From:  r.fixed(8, "instance id"),
		Echo:  r.fixed(8, "echoed id"),
		Count: r.count(MaxHelloParts, "count of pieces"),
		Index: r.count(MaxHelloParts, "index of the piece"),
	}
	m.Data = r.rest
	if m.From == 0 || m.Index >= m.Count || len(m.Data) == 0 {
		r.fail("hello %d of %d from instance %#x has %d bytes", m.Index, m.Count, m.From, len(m.Data))
	}
	return m, r.err
}

// Offer is what one end can do and can take.
type Offer struct {
	MinVersion, Version int
	// The limits that a sender must respect.
	Snapshot, Streams, Records, Queue, Memory int

	Codecs []Codec
	// Default lists indexes into Codecs, best first, for streams without a list of their own.
	Default []byte
	Lists   []List

	// The rest is there from version 2 on.

	// Watched says that the end needs no keep-alives.
	Watched bool
	// ShortFrames says that its channel reads the short form of a length frame.
	ShortFrames bool
}

// The bits of an offer's options.
const (
	optionWatched     = 1
	optionShortFrames = 2
)

// Codec is a codec as an offer names it.
type Codec struct {
	Name   string
	Schema []byte
	// Streams says that the end has the codec's streaming form. Version 1 cannot say so.
	Streams bool
}

// List gives the codecs of one stream.
type List struct {
	Stream uint16
	Codecs []byte
}

// Append appends the encoded offer to dst.
func (o *Offer) Append(dst []byte) []byte {
	for _, n := range [...]int{o.MinVersion, o.Version, o.Snapshot, o.Streams, o.Records, o.Queue, o.Memory, len(o.Codecs)} {
		dst = appendNumbers(dst, uint64(min(n, math.MaxInt32)))
	}
	for _, c := range o.Codecs {
		dst = appendSized(appendSized(dst, []byte(c.Name)), c.Schema)
	}
	dst = appendNumbers(appendSized(dst, o.Default), uint64(len(o.Lists)))
	for _, l := range o.Lists {
		dst = appendSized(appendNumbers(dst, uint64(l.Stream)), l.Codecs)
	}
	if o.Version < 2 {
		return dst
	}
	dst = appendNumbers(dst, bit(o.Watched)*optionWatched|bit(o.ShortFrames)*optionShortFrames)
	for _, c := range o.Codecs {
		dst = appendNumbers(dst, bit(c.Streams))
	}
	return dst
}

// Compatible reports whether the offer's versions include one of ours.
func (o *Offer) Compatible() bool { return o.MinVersion <= Version && o.Version >= MinVersion }

// ParseOffer parses an offer, which then refers to b. Of an offer that is not
// Compatible it reads only the versions.
func ParseOffer(b []byte) (Offer, error) {
	r := reader{rest: b}
	o := Offer{MinVersion: r.count(math.MaxInt32, "oldest version"), Version: r.count(math.MaxInt32, "version")}
	if !o.Compatible() {
		return o, r.err
	}
	for _, limit := range [...]*int{&o.Snapshot, &o.Streams, &o.Records, &o.Queue, &o.Memory} {
		*limit = r.count(math.MaxInt32, "limit")
		if *limit == 0 {
			r.fail("an offer has a limit of 0")
		}
	}
	for range r.count(MaxCodecs, "count of codecs") {
		name := r.take(r.count(MaxName, "length of a codec's name"), "name of a codec")
		o.Codecs = append(o.Codecs, Codec{Name: string(name), Schema: r.sized("schema")})
	}
	o.Default = r.indexes(len(o.Codecs))
	for range r.count(MaxLists, "count of streams") {
		o.Lists = append(o.Lists, List{Stream: r.stream(), Codecs: r.indexes(len(o.Codecs))})
	}
	if o.Version < 2 {
		return o, r.err
	}
	// Later versions may give the other bits a meaning.
	options := r.counter("options")
	o.Watched = options&optionWatched != 0
	o.ShortFrames = options&optionShortFrames != 0
	for i := range o.Codecs {
		o.Codecs[i].Streams = r.counter("options of a codec")&1 != 0
	}
	return o, r.err
}

func (r *reader) indexes(codecs int) []byte {
	list := r.take(r.count(codecs, "length of a list of codecs"), "list of codecs")
	for _, index := range list {
		if int(index) >= codecs {
			r.fail("an offer of %d codecs refers to number %d", codecs, index)
		}
	}
	return list
}

func appendSized(dst, b []byte) []byte { return append(appendNumbers(dst, uint64(len(b))), b...) }
