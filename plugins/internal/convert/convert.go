// Package convert is the encoder's side of a call, whether the call comes over
// gRPC or from the same process. plugins/encoder.proto has the contract.
package convert

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/plugins/encoder"
)

// Item is a snapshot to be split and joined again, or with Join, fields to be joined.
type Item struct {
	Join  bool
	Input []byte
}

// Result is the answer to an Item.
type Result struct {
	// Fields is what splitting gave, and Snapshot what joining gave.
	Fields, Snapshot []byte
	// Declined, if not empty, is why the item was not converted.
	Declined string
}

// Converter runs batches through an encoder, one call at a time.
type Converter struct {
	Description encoder.Description

	encoder encoder.Encoder
	builder *schema.Builder
}

// New returns a Converter, or an error if the encoder's description is incomplete.
func New(e encoder.Encoder) (*Converter, error) {
	description := e.Describe()
	if description.Schema == nil {
		return nil, errors.New("the encoder's description has no schema")
	}
	return &Converter{Description: description, encoder: e, builder: schema.NewBuilder(description.Schema)}, nil
}

// Fork returns another Converter for the same encoder, with scratch space of its own.
func (c *Converter) Fork() *Converter {
	return &Converter{Description: c.Description, encoder: c.encoder, builder: schema.NewBuilder(c.Description.Schema)}
}

// Warnings returns what the encoder has to tell its user, if anything.
func (c *Converter) Warnings() []string {
	if warner, ok := c.encoder.(interface{ Warnings() []string }); ok {
		return warner.Warnings()
	}
	return nil
}

// Every result has room for this much: its tags, its lengths and a reason.
const resultOverhead = 512

// Convert returns a result for each item, and declines those that would take the reply past maxReply.
func (c *Converter) Convert(items []Item, maxReply int64) []Result {
	results := make([]Result, len(items))
	room := maxReply - resultOverhead*int64(len(items))
	for i, item := range items {
		result, err := c.convert(item)
		size := int64(len(result.Fields) + len(result.Snapshot))
		switch {
		case err != nil:
			results[i] = decline(err.Error())
		case size > room:
			results[i] = decline(fmt.Sprintf("a result of %d bytes would take the reply past MaxReply", size))
		default:
			results[i] = result
			room -= size
		}
	}
	return results
}

// decline makes the reason valid UTF-8, without which protobuf refuses the whole reply.
func decline(reason string) Result {
	reason = reason[:min(len(reason), resultOverhead/2)]
	return Result{Declined: cmp.Or(strings.ToValidUTF8(reason, "?"), "no reason given")}
}

func (c *Converter) convert(item Item) (Result, error) {
	if item.Join {
		snapshot, err := c.join(nil, item.Input)
		return Result{Snapshot: snapshot}, err
	}
	c.builder.Reset()
	if err := c.encoder.Split(c.builder, item.Input); err != nil {
		return Result{}, err
	}
	fields, err := c.builder.Finish(nil)
	if err != nil {
		return Result{}, err
	}
	snapshot, err := c.join(make([]byte, 0, len(item.Input)), fields)
	return Result{Fields: fields, Snapshot: snapshot}, err
}

func (c *Converter) join(dst, fields []byte) ([]byte, error) {
	checked, err := c.Description.Schema.Read(fields)
	if err != nil {
		return nil, err
	}
	return c.encoder.Join(dst, checked)
}
