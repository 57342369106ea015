package protobuf

import (
	"encoding/binary"
	"slices"
)

// A route says which codec a payload is for. A payload takes the route of the
// one before it unless it starts with a marker, so the choice costs next to nothing.
type route uint8

const (
	routeDefault route = iota // all of it is the default codec's
	routeRecords              // all of it is records
	routeBoth                 // a length, that many bytes for the default codec, and then records
	routeForget               // like routeDefault, and the table starts afresh
	routeStored               // one message as it is; the route stays what it was
	routeCount
)

// leaves returns the route that is current after a payload that took r.
func (r route) leaves(current route) route {
	switch r {
	case routeStored:
		return current
	case routeForget:
		return routeDefault
	}
	return r
}

// firstMarker and the bytes after it name the routes. Neither codec favours them as a first byte.
const firstMarker = 0xA4

func isMarker(b byte) bool { return b-firstMarker < byte(routeCount) }

// markRoute puts a marker before the payload at dst[start:], if a decoder needs one.
func markRoute(dst []byte, start int, taken, previous route) []byte {
	if taken == previous && (len(dst) == start || !isMarker(dst[start])) {
		return dst
	}
	return slices.Insert(dst, start, firstMarker+byte(taken))
}

// cutRoute returns a payload's route, and the payload without a marker.
func cutRoute(payload []byte, previous route) (route, []byte) {
	if len(payload) > 0 && isMarker(payload[0]) {
		return route(payload[0] - firstMarker), payload[1:]
	}
	return previous, payload
}

// joinBoth appends the two parts of a payload of routeBoth.
func joinBoth(dst, loose, records []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(loose)))
	return append(append(dst, loose...), records...)
}

// cutSized splits b after a varint and as many bytes as that says.
func cutSized(b []byte) (sized, rest []byte, err error) {
	size, start := varint(b, 0)
	if start == 0 || size > uint64(len(b)-start) {
		return nil, nil, errMalformed
	}
	return b[start:][:size], b[start+int(size):], nil
}
