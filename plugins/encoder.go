package plugins

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/plugins/internal/pluginv1"
)

// Encoder turns a game's snapshots into fields and back. Its answers depend on
// their arguments alone, which may be any bytes and any values of the schema,
// and which it neither keeps nor changes. A Host makes one call at a time.
type Encoder interface {
	// Describe always returns the same.
	Describe() Description

	// Split adds the entities of a snapshot to an empty builder. An error
	// declines the snapshot, which then travels as it is.
	Split(to *schema.Builder, snapshot []byte) error

	// Join appends to dst the very bytes from which Split made the fields.
	Join(dst []byte, fields schema.Snapshot) ([]byte, error)
}

// Description identifies an Encoder. Two ends use their plugins only if the
// descriptions are equal.
type Description struct {
	Name string
	// Version changes whenever the same fields would join to other bytes.
	Version string
	Schema  *schema.Schema
}

func (d *Description) identity() string {
	return fmt.Sprintf("%q version %q with schema %016x", d.Name, d.Version, d.Schema.Hash())
}

// converter is the plugin's side of the protocol.
type converter struct {
	encoder     Encoder
	description Description
	builder     *schema.Builder
}

func newConverter(encoder Encoder) (*converter, error) {
	description := encoder.Describe()
	if description.Schema == nil {
		return nil, errors.New("the encoder's description has no schema")
	}
	return &converter{encoder, description, schema.NewBuilder(description.Schema)}, nil
}

func (c *converter) describe() *pluginv1.DescribeResponse {
	d := &c.description
	return &pluginv1.DescribeResponse{Name: d.Name, Version: d.Version, Schema: string(d.Schema.Marshal())}
}

// Every result has room for this much: its tags, lengths and a reason.
const resultOverhead = 512

func (c *converter) convert(request *pluginv1.ConvertRequest) *pluginv1.ConvertResponse {
	response := new(pluginv1.ConvertResponse)
	room := int64(request.MaxResponseBytes) - resultOverhead*int64(len(request.Items))
	for _, item := range request.Items {
		result, err := c.convertItem(item)
		size := int64(len(result.GetFields()) + len(result.GetSnapshot()))
		if err == nil && size > room {
			err = fmt.Errorf("a result of %d bytes would take the reply past MaxReply", size)
		}
		if err == nil {
			room -= size
		} else {
			reason := cmp.Or(err.Error(), "no reason given")
			result = &pluginv1.Result{Declined: strings.ToValidUTF8(reason[:min(len(reason), resultOverhead/2)], "?")}
		}
		response.Results = append(response.Results, result)
	}
	return response
}

func (c *converter) convertItem(item *pluginv1.Item) (result *pluginv1.Result, err error) {
	result = new(pluginv1.Result)
	fields := item.GetFields()
	if work, ok := item.Work.(*pluginv1.Item_Snapshot); ok {
		c.builder.Reset()
		if err := c.encoder.Split(c.builder, work.Snapshot); err != nil {
			return nil, err
		}
		if fields, err = c.builder.Finish(nil); err != nil {
			return nil, err
		}
		result.Fields = fields
	}
	checked, err := c.description.Schema.Read(fields)
	if err != nil {
		return nil, err
	}
	result.Snapshot, err = c.encoder.Join(make([]byte, 0, len(item.GetSnapshot())), checked)
	return result, err
}
