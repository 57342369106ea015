package stream

import (
	"sync"

	rc "github.com/tickdelta/tickdelta/deltamw/internal/rangecoder"
)

// maxJournalled is the size of a block, in bytes and entries, above which a
// copy of the model is cheaper than a journal of what it learns.
const maxJournalled = 2048

// output is the encoder's scratch space for one block. It codes symbols, and
// can take back what they taught the model if the block is stored after all.
type output struct {
	rc.Encoder
	journalling bool
	journal     []lesson
	backup      *model
}

// lesson is what one symbol taught the model.
type lesson struct {
	update   rc.Row
	contexts uint64
	isChange bool
}

var outputs = sync.Pool{New: func() any { return &output{backup: new(model)} }}

// begin starts a payload of about size bytes before compression.
func (o *output) begin(dst []byte, m *model, size int) {
	o.Reset(dst)
	o.journal = o.journal[:0]
	o.journalling = size <= maxJournalled
	if !o.journalling {
		*o.backup = *m
	}
}

func (o *output) change(m *rc.Mixer, contexts uint64, rate uint8, symbol uint32) {
	o.Mixed(m, contexts, rate, symbol)
	if o.journalling {
		o.journal = append(o.journal, lesson{*o.Update(), contexts, true})
	}
}

func (o *output) topic(m *rc.HashedMixer, contexts uint64, rate uint8, symbol uint32) {
	o.Hashed(m, contexts, rate, symbol)
	if o.journalling {
		o.journal = append(o.journal, lesson{*o.Update(), contexts, false})
	}
}

// restore returns m to what it was when the payload began.
func (o *output) restore(m *model) {
	if !o.journalling {
		*m = *o.backup
	}
	for i := range o.journal {
		l := &o.journal[i]
		if l.isChange {
			m.changes.Unlearn(l.contexts, &l.update)
		} else {
			m.topics.Unlearn(l.contexts, &l.update)
		}
	}
}
