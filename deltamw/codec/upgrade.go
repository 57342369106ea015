package codec

// Upgradable is a [Codec] whose format has a better successor. Listing it in a
// Config offers the successor first, so two ends that both have the successor
// use it, and an older peer gets the codec itself.
//
// The codec's own Name, Encode and Decode stay as they were released, and
// Endpoint.Codec reports its name whichever of the two is in use.
type Upgradable interface {
	Codec

	// Successor returns a codec with another name that takes the same states, or
	// nil if that would gain nothing. A successor may have one of its own.
	Successor() Codec
}
