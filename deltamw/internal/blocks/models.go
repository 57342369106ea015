// Package blocks holds the models by which one direction of a connection codes its Every
// messages in version 2: one for each codec, whatever the number of streams.
package blocks

import (
	"github.com/tickdelta/tickdelta/deltamw/codec"
	"github.com/tickdelta/tickdelta/deltamw/internal/env"
	"github.com/tickdelta/tickdelta/deltamw/internal/terms"
)

// Model is a stream encoder or a stream decoder.
type Model interface{ Size() int }

// Models is the models of one direction, which it makes on first use and charges to the account.
type Models[M Model] struct {
	env      *env.Env
	newModel func(*terms.Format) M
	all      []formatModel[M]
	charged  int
}

type formatModel[M Model] struct {
	format *terms.Format
	model  M
}

// NewEncoders returns the models of a sender.
func NewEncoders(e *env.Env, agreed *terms.Terms) Models[codec.StreamEncoder] {
	return Models[codec.StreamEncoder]{env: e, newModel: func(f *terms.Format) codec.StreamEncoder {
		if f.Streamer != nil {
			return f.Streamer.NewEncoder()
		}
		return newChain(f, agreed)
	}}
}

// NewDecoders returns the models of a receiver.
func NewDecoders(e *env.Env, agreed *terms.Terms) Models[codec.StreamDecoder] {
	return Models[codec.StreamDecoder]{env: e, newModel: func(f *terms.Format) codec.StreamDecoder {
		if f.Streamer != nil {
			return f.Streamer.NewDecoder()
		}
		return newChain(f, agreed)
	}}
}

// Of returns the model of a format. After using it, the caller calls Settle.
func (m *Models[M]) Of(format *terms.Format) M {
	for _, each := range m.all {
		if each.format.Key == format.Key {
			return each.model
		}
	}
	model := m.newModel(format)
	m.all = append(m.all, formatModel[M]{format, model})
	return model
}

// Size returns what the models held when they were last settled.
func (m *Models[M]) Size() int { return m.charged }

// Settle charges the account for what the models now hold. If that does not
// fit, the caller must Reset them.
func (m *Models[M]) Settle() (fits bool) {
	growth := -m.charged
	for _, each := range m.all {
		growth += each.model.Size()
	}
	fits = m.env.MakeRoom(func() int { return growth })
	if fits {
		m.env.Account.Charge(growth)
		m.charged += growth
	}
	return fits
}

// Reset frees all models, so that each starts from its initial state.
func (m *Models[M]) Reset() {
	for _, each := range m.all {
		if c, ok := any(each.model).(*chain); ok {
			c.release()
		}
	}
	m.all = nil
	if m.charged > 0 {
		m.env.Account.Charge(-m.charged)
		m.charged = 0
	}
}
