package schema

import "github.com/tickdelta/tickdelta/deltamw/internal/layout"

// appendVisible appends a body without the fields that none of groups may see.
func (t *recordType) appendVisible(dst, body []byte, groups Groups) []byte {
	h := hider{body: body, groups: groups, lanes: len(dst), at: t.layout.Fixed}
	dst = append(dst, body[:h.at]...)
	dst = h.hide(dst, t.guarded)
	return append(dst, body[h.at:]...)
}

// hider copies one body. The lanes are copied first and cleared in place, and
// the blobs are appended as it passes them.
type hider struct {
	body   []byte
	groups Groups
	// lanes is where the copy begins.
	lanes int
	// blob is the index of the next blob to copy, and at is its offset in body.
	blob, at int
}

func (h *hider) hide(dst []byte, fields []*field) []byte {
	for _, f := range fields {
		switch {
		case f.Restricted && f.audience&h.groups == 0:
			dst[h.lanes+f.Start] = layout.Hidden
			clear(dst[h.lanes+f.Values : h.lanes+f.End])
			dst, _ = h.takeBlobs(dst, f)
			dst = append(dst, f.record.Default[:f.BlobEnd-f.Blob]...)
		case f.row != nil && f.row.audience != 0:
			dst = h.hideInRows(dst, f)
		case len(f.guarded) > 0 && h.hasValue(f):
			dst = h.hide(dst, f.guarded)
		}
	}
	return dst
}

// hasValue is false for a struct that is null or already hidden, and must stay all zeros.
func (h *hider) hasValue(f *field) bool {
	v := f.valueIn(h.body)
	return !v.Null() && !v.Hidden()
}

// takeBlobs copies the blobs before those of f, and returns f's without copying them.
func (h *hider) takeBlobs(dst []byte, f *field) (out, blobs []byte) {
	start := layout.SkipBlobs(h.body, h.at, f.Blob-h.blob)
	dst = append(dst, h.body[h.at:start]...)
	h.blob = f.BlobEnd
	h.at = layout.SkipBlobs(h.body, start, f.BlobEnd-f.Blob)
	return dst, h.body[start:h.at]
}

func (h *hider) hideInRows(dst []byte, f *field) []byte {
	dst, blob := h.takeBlobs(dst, f)
	start := len(dst)
	for rows, _ := layout.Blob(blob, 0); len(rows) > 0; {
		size := f.Row.BodySize(rows)
		dst = f.row.appendVisible(dst, rows[:size], h.groups)
		rows = rows[size:]
	}
	return layout.CloseBlob(dst, start)
}
