package terms

import "github.com/tickdelta/tickdelta/deltamw/codec"

// Upgradable is a codec whose format has a better successor, as "fields" has "fields2".
// The offer lists the successor first, so two ends that both have the successor
// use it, and an older peer gets the codec itself.
//
// The codec's own Name, Encode and Decode stay as they were released, and
// Endpoint.Codec reports its name whichever of the two is in use.
type Upgradable interface {
	codec.Codec

	// Successor returns a codec with another name that takes the same states, or
	// nil if that would gain nothing. A successor may have one of its own.
	Successor() codec.Codec
}
