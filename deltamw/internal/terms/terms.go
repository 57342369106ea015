// Package terms works out what two ends agree on: the wire version, the limits, and
// the codec and schema of each stream. Each end does so alone, with the same result.
package terms

import (
	"fmt"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/internal/report"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// Terms is what two offers agree on.
type Terms struct {
	Version int
	// Streams, Records and Memory are the smaller of the two ends' limits.
	Streams, Records, Memory int
	// PeerSnapshot and PeerQueue are the peer's Limits.Incoming and Limits.QueueBytes.
	PeerSnapshot, PeerQueue int
	// SendsKeepAlives and GetsKeepAlives say in which directions keep-alives go.
	SendsKeepAlives, GetsKeepAlives bool
	// ShortFrames says that the peer's channel reads the short form of a length frame.
	ShortFrames bool

	// Usual is for the streams to which neither end gave codecs of their own.
	Usual   Formats
	special map[uint16]Formats
}

// Formats are those of one stream, in each direction.
type Formats struct {
	Out, In *Format
	// Listed has the names of the peer's codecs.
	Listed []string
}

// Formats returns those of a stream.
func (t *Terms) Formats(stream uint16) Formats {
	if f, ok := t.special[stream]; ok {
		return f
	}
	return t.Usual
}

type negotiation struct {
	*Catalog
	theirs *wire.Offer
	// agreed remembers formats by the two ends' indexes, as many streams may share one.
	agreed map[[2]byte]*Format
}

// Negotiate returns the terms, or an error that wraps ErrIncompatible and names both sides.
func (c *Catalog) Negotiate(theirs *wire.Offer) (Terms, error) {
	ours := &c.offer
	version := min(ours.Version, theirs.Version)
	if version < max(ours.MinVersion, theirs.MinVersion) {
		return Terms{}, fmt.Errorf("%w: this end speaks wire versions %d to %d, the peer %d to %d",
			report.ErrIncompatible, ours.MinVersion, ours.Version, theirs.MinVersion, theirs.Version)
	}
	t := Terms{
		Version:         version,
		Streams:         min(ours.Streams, theirs.Streams),
		Records:         min(ours.Records, theirs.Records),
		Memory:          min(ours.Memory, theirs.Memory),
		PeerSnapshot:    theirs.Snapshot,
		PeerQueue:       theirs.Queue,
		SendsKeepAlives: version == 1 || !theirs.Watched,
		GetsKeepAlives:  version == 1 || !ours.Watched,
		ShortFrames:     version > 1 && theirs.ShortFrames,
		special:         map[uint16]Formats{},
	}
	n := negotiation{Catalog: c, theirs: theirs, agreed: map[[2]byte]*Format{}}
	var err error
	for _, list := range slices.Concat(ours.Lists, theirs.Lists) {
		t.special[list.Stream], err = n.both(listOf(ours, list.Stream), listOf(theirs, list.Stream))
		if err != nil {
			return Terms{}, fmt.Errorf("%w: stream %d: %w", report.ErrIncompatible, list.Stream, err)
		}
	}
	t.Usual, err = n.both(ours.Default, theirs.Default)
	if err != nil {
		return Terms{}, fmt.Errorf("%w: %w", report.ErrIncompatible, err)
	}
	return t, nil
}

func (n *negotiation) both(ours, theirs []byte) (f Formats, err error) {
	out, canSend := choose(&n.offer, ours, n.theirs, theirs)
	in, canReceive := choose(n.theirs, theirs, &n.offer, ours)
	f.Listed = names(n.theirs, theirs)
	if !canSend || !canReceive {
		return f, fmt.Errorf("this end has the codecs %q, the peer %q", names(&n.offer, ours), f.Listed)
	}
	f.Out, err = n.format(out, ours, theirs)
	if err != nil {
		return f, err
	}
	f.In, err = n.format(in, ours, theirs)
	return f, err
}

// choose returns the sender's first codec that the receiver takes. Every
// receiver takes raw, and every sender can fall back on it if asked to.
func choose(sender *wire.Offer, senderList []byte, receiver *wire.Offer, receiverList []byte) (name string, ok bool) {
	raw := Raw.Codec.Name()
	for _, index := range senderList {
		name = sender.Codecs[index].Name
		if _, shared := find(receiver, receiverList, name); shared || name == raw {
			return name, true
		}
	}
	_, ok = find(receiver, receiverList, raw)
	return raw, ok
}

func (n *negotiation) format(name string, ours, theirs []byte) (*Format, error) {
	if name == Raw.Codec.Name() {
		return Raw, nil
	}
	ourIndex, _ := find(&n.offer, ours, name)
	theirIndex, _ := find(n.theirs, theirs, name)
	pair := [2]byte{ourIndex, theirIndex}
	if f := n.agreed[pair]; f != nil {
		return f, nil
	}
	f, err := agree(n.formats[ourIndex], n.theirs.Codecs[theirIndex])
	if err != nil {
		return nil, err
	}
	n.agreed[pair] = f
	return f, nil
}

// agree returns the part of a local format that the peer's codec of the same name has too.
func agree(local *Format, theirs wire.Codec) (*Format, error) {
	f := *local
	if !slices.Equal(local.schema(), theirs.Schema) {
		if local.Structured == nil {
			return nil, fmt.Errorf("codec %q has a schema at the peer, and none at this end", theirs.Name)
		}
		agreed, err := local.Structured.Agree(theirs.Schema)
		if err != nil {
			return nil, err
		}
		if part := newFormat(agreed); part.Key != local.Key {
			f = *part
			f.Agreed = agreed
		}
		// Only the codecs themselves are known to stream at both ends, not what they agree on.
		f.Streamer = nil
	}
	if !theirs.Streams {
		f.Streamer = nil
	}
	return &f, nil
}

func names(offer *wire.Offer, list []byte) []string {
	all := make([]string, len(list))
	for i, index := range list {
		all[i] = offer.Codecs[index].Name
	}
	return all
}
