package protobuf

import (
	"sync"

	"github.com/tickdelta/tickdelta/deltamw/codec"
)

// workspace is the scratch memory of one call. Nothing in it carries over to the next.
type workspace struct {
	coder  coder
	parser parser
	// records and loosePayload are the two parts of a payload, and loose is what the latter stands for.
	records, loosePayload []byte
	loose                 codec.Block
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

func borrowWorkspace() *workspace { return workspaces.Get().(*workspace) }

// release lets go of the caller's bytes and table.
func (w *workspace) release() {
	w.parser.begin(nil, nil, nil)
	w.coder.matcher.table = nil
	w.coder.matcher.source = nil
	w.coder.matcher.identities = nil
	w.coder.in.Reset(nil)
	w.coder.output = output{}
	workspaces.Put(w)
}

func (w *workspace) beginParsing(t *table, source []byte) {
	m := &w.coder.matcher
	m.table = t
	m.source = source
	m.ready = false
	w.parser.begin(t, &m.textIndex, source)
}

// encodeRecords codes what was parsed into w.records. After an error the table is of no further use.
func (w *workspace) encodeRecords(hint framing, identities *identities) error {
	c := &w.coder
	c.decoding = false
	c.cells = w.parser.cells
	c.matcher.begin(len(c.cells), identities)
	c.out.Reset(w.records[:0])
	err := c.walk(w.parser.table, hint, identities != nil)
	w.records = c.out.Finish()
	return err
}

// decodeRecords writes what payload stands for to w.coder.output, which starts as out.
func (w *workspace) decodeRecords(t *table, payload []byte, out output) error {
	c := &w.coder
	c.decoding = true
	c.output = out
	c.in.Reset(payload)
	if err := c.walk(t, framing{}, out.block); err != nil {
		return err
	}
	return c.output.finish()
}
