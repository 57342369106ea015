// Package encoder is what a field encoder implements. It links no gRPC, so an
// encoder that imports it can be embedded at no cost.
//
// Package plugins makes an encoder a program, and package pluginhost links it
// into a game. docs/guides/plugins.md is the guide.
package encoder

import "github.com/tickdelta/tickdelta/deltamw/schema"

// Encoder turns a game's snapshots into fields and back. Its answers depend on
// their arguments alone, which may be any bytes and any values of the schema,
// and which it neither keeps nor changes. A host makes one call at a time,
// unless the game embeds the encoder and asks for more workers.
//
// If an Encoder also has a method Warnings() []string, the host logs each of those at the start.
type Encoder interface {
	// Describe returns the same Description at every call.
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
