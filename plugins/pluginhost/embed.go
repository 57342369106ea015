package pluginhost

import (
	"context"
	"fmt"

	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/printable"
	"github.com/tickdelta/tickdelta/plugins/encoder"
	"github.com/tickdelta/tickdelta/plugins/internal/convert"
	"github.com/tickdelta/tickdelta/plugins/internal/pool"
)

// Embed runs an encoder inside this process. A peer may run the same encoder as a program,
// and the encoder's answers are checked in the same way.
//
// Calls are synchronous: a snapshot has reached the connection when Publish returns, and is
// ready for [Link.Take] when [Link.Handle] returns. Options.Deadline still holds, so an
// encoder that stalls delays one call, and snapshots then travel without it. A panic counts
// as a crash of the plugin. A call that hangs cannot be ended, and its worker is lost until
// the call returns.
func Embed(e encoder.Encoder, options Options) (*Host, error) {
	options, err := options.withDefaults(1)
	if err != nil {
		return nil, err
	}
	first, err := convert.New(e)
	if err != nil {
		return nil, err
	}
	// The schema goes through its text, as a program's does, so that both have the same identity.
	description := first.Description
	description.Schema, err = schema.Parse(description.Schema.Marshal())
	if err != nil {
		return nil, err
	}
	options.Logger = options.Logger.With("plugin", printable.Text(description.Name))
	for _, warning := range first.Warnings() {
		options.Logger.Warn("plugin output", "line", printable.Text(warning))
	}
	h := &Host{options: options, synchronous: true}
	err = h.start(context.Background(), options.Workers, func(context.Context) (pool.Instance, encoder.Description, error) {
		return embedded{first.Fork()}, description, nil
	})
	if err != nil {
		return nil, err
	}
	return h, nil
}

// embedded is an encoder as an instance that never exits.
type embedded struct{ converter *convert.Converter }

func (e embedded) Convert(_ context.Context, items []convert.Item, maxReply int) (results []convert.Result, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the encoder panicked: %v", cause)
		}
	}()
	return e.converter.Convert(items, int64(maxReply)), nil
}

func (embedded) Exited() <-chan struct{} { return nil }
func (embedded) ExitError() error        { return nil }
func (embedded) Stop()                   {}
