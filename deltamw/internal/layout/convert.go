package layout

import "errors"

// ErrTooLarge means that Convert would pass its limit.
var ErrTooLarge = errors.New("snapshot too large")

// Convert appends to dst a state of from as one of to, in at most limit bytes.
// One of the two schemas is the result of the other's Agree. What to lacks is
// dropped, and what from lacks gets its default.
func Convert(dst, state []byte, from, to *Schema, limit int) ([]byte, error) {
	out := dst
	var c Cursor
	for c.Open(from, state); !c.Done(); c.Next() {
		if c.Type >= len(to.Types) {
			continue
		}
		have, want := from.Types[c.Type], to.Types[c.Type]
		body := c.Body()
		fixed, blobs := min(have.Fixed, want.Fixed), min(len(have.Blobs), len(want.Blobs))
		kept := body[have.Fixed:SkipBlobs(body, have.Fixed, blobs)]
		if len(out)-len(dst)+c.BodyStart-c.Start+len(want.Default)-blobs+len(kept) > limit {
			return dst, ErrTooLarge
		}
		out = append(out, state[c.Start:c.BodyStart+fixed]...)
		out = append(out, want.Default[fixed:want.Fixed]...)
		out = append(out, kept...)
		out = append(out, want.Default[want.Fixed+blobs:]...)
	}
	if c.Err != nil {
		return dst, c.Err
	}
	return out, nil
}
