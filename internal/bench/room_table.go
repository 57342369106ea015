package bench

import (
	"fmt"
	"io"
	"strconv"
)

// WriteRooms writes a line for each result that has a Room's figures.
func WriteRooms(w io.Writer, groups []Group, markdown bool) error {
	t := table{labels: 2}
	t.add("trace", "codec", "clients", "tick µs", "wall µs", "vs separate zstd", "encodes", "sent B/client", "heap KB/client")
	for _, g := range groups {
		for _, r := range g {
			if r.RoomResult == nil {
				continue
			}
			t.add(r.Trace, r.Codec, strconv.Itoa(r.Clients), micros(r.TickNS), micros(r.TickWallNS),
				ratio(r.TickNS, float64(r.Clients)*r.ZstdNS), size(r.EncodesPerTick),
				size(r.SentBytesPerClient), size(r.HeapBytesPerClient/1000))
		}
	}
	text := t.plain()
	if markdown {
		text = t.markdown()
	}
	_, err := fmt.Fprintf(w, "\nOne tick of a Room, with acks %d to %d ticks late:\n\n%s", minAckLag, maxAckLag, text)
	return err
}
