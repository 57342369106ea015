package deltamw

import (
	"fmt"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// terms is what two offers agree on. Each end works it out alone, with the same result.
type terms struct {
	// The smaller of the two ends' limits, but for snapshot and queue, which are the peer's.
	snapshot, streams, records, queue, memory int

	usual   formats
	special map[StreamID]formats
}

// formats are those of one stream, in each direction.
type formats struct {
	out, in *format
	// listed has the names of the peer's codecs.
	listed []string
}

func (t *terms) formats(stream StreamID) formats {
	if f, ok := t.special[stream]; ok {
		return f
	}
	return t.usual
}

type negotiation struct {
	*catalog
	theirs *wire.Offer
	// agreed remembers formats by the two ends' indexes, as many streams may share one.
	agreed map[[2]byte]*format
}

func negotiate(c *catalog, theirs *wire.Offer) (terms, error) {
	ours := &c.offer
	if !theirs.Compatible() {
		return terms{}, fmt.Errorf("%w: this end speaks wire versions %d to %d, the peer %d to %d",
			ErrIncompatible, ours.MinVersion, ours.Version, theirs.MinVersion, theirs.Version)
	}
	t := terms{
		snapshot: theirs.Snapshot,
		streams:  min(ours.Streams, theirs.Streams),
		records:  min(ours.Records, theirs.Records),
		queue:    theirs.Queue,
		memory:   min(ours.Memory, theirs.Memory),
		special:  map[StreamID]formats{},
	}
	n := negotiation{catalog: c, theirs: theirs, agreed: map[[2]byte]*format{}}
	var err error
	for _, list := range slices.Concat(ours.Lists, theirs.Lists) {
		stream := list.Stream
		if t.special[StreamID(stream)], err = n.both(listOf(ours, stream), listOf(theirs, stream)); err != nil {
			return terms{}, fmt.Errorf("%w: stream %d: %w", ErrIncompatible, stream, err)
		}
	}
	if t.usual, err = n.both(ours.Default, theirs.Default); err != nil {
		return terms{}, fmt.Errorf("%w: %w", ErrIncompatible, err)
	}
	return t, nil
}

func (n *negotiation) both(ours, theirs []byte) (f formats, err error) {
	out, canSend := choose(&n.offer, ours, n.theirs, theirs)
	in, canReceive := choose(n.theirs, theirs, &n.offer, ours)
	if f.listed = names(n.theirs, theirs); !canSend || !canReceive {
		return f, fmt.Errorf("this end has the codecs %q, the peer %q", names(&n.offer, ours), f.listed)
	}
	if f.out, err = n.format(out, ours, theirs); err == nil {
		f.in, err = n.format(in, ours, theirs)
	}
	return f, err
}

// choose returns the sender's first codec that the receiver takes. Every
// receiver takes raw, and every sender can fall back on it if asked to.
func choose(sender *wire.Offer, senderList []byte, receiver *wire.Offer, receiverList []byte) (name string, ok bool) {
	raw := rawFormat.codec.Name()
	for _, index := range senderList {
		name = sender.Codecs[index].Name
		if _, shared := find(receiver, receiverList, name); shared || name == raw {
			return name, true
		}
	}
	_, ok = find(receiver, receiverList, raw)
	return raw, ok
}

func (n *negotiation) format(name string, ours, theirs []byte) (*format, error) {
	if name == rawFormat.codec.Name() {
		return rawFormat, nil
	}
	ourIndex, _ := find(&n.offer, ours, name)
	theirIndex, _ := find(n.theirs, theirs, name)
	local, pair := n.formats[ourIndex], [2]byte{ourIndex, theirIndex}
	theirSchema := n.theirs.Codecs[theirIndex].Schema
	switch {
	case slices.Equal(local.schema(), theirSchema):
		return local, nil
	case local.structured == nil:
		return nil, fmt.Errorf("codec %q has a schema at the peer, and none at this end", name)
	case n.agreed[pair] != nil:
		return n.agreed[pair], nil
	}
	agreed, err := local.structured.Agree(theirSchema)
	if err != nil {
		return nil, err
	}
	f := newFormat(agreed)
	if f.agreed = agreed; f.key == local.key {
		f = local
	}
	n.agreed[pair] = f
	return f, nil
}

func names(offer *wire.Offer, list []byte) []string {
	all := make([]string, len(list))
	for i, index := range list {
		all[i] = offer.Codecs[index].Name
	}
	return all
}
