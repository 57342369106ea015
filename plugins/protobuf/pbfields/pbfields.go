// Package pbfields is the field encoder for any protobuf message. It needs only
// the message's descriptor, and gives back every encoding byte for byte.
//
// The message is one entity, with its nested messages flattened into it. Each
// map entry and each element of a repeated message is an entity of its own,
// identified by its key, by its id field, or failing those by its index.
// Whatever departs from the usual encoding is noted beside the fields.
package pbfields

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/plugins/encoder"
)

// Messages that lie deeper than this are coded as bytes.
const maxDepth = 8

// Encoder is an [encoder.Encoder]. Any goroutine may use it.
type Encoder struct {
	description encoder.Description
	// collections has each type of entity. The first is the root.
	collections []*collection
	warnings    []string
}

// New returns the encoder for snapshots that are each one such message.
//
// An element's id field is the first that it has of: idFields, id, its own name
// followed by _id, entity_id, object_id, net_id, network_id, uid, guid and uuid.
// Case and underscores do not matter. An id may be a message, such as a team and
// a number. One of idFields may be a path, such as "meta.serial", and it is an
// error if it names no field.
func New(message protoreflect.MessageDescriptor, idFields ...string) (*Encoder, error) {
	warnings, err := newSurvey(message).advise(idFields)
	if err != nil {
		return nil, err
	}
	// The deepest messages stay bytes if the schema would otherwise be too large.
	for depth := maxDepth; depth >= 0; depth-- {
		p := planner{idFields: idFields, maxDepth: depth, digest: sha256.New()}
		p.collection(message, string(message.Name()), nil)
		var s *schema.Schema
		s, err = p.schema()
		if err == nil {
			version := fmt.Sprintf("1-%x", p.digest.Sum(nil)[:6])
			return &Encoder{encoder.Description{Name: "protobuf", Version: version, Schema: s}, p.collections, warnings}, nil
		}
	}
	return nil, fmt.Errorf("message %s: %w", message.FullName(), err)
}

// Describe implements [encoder.Encoder]. The version covers the numbers and types of the fields.
func (e *Encoder) Describe() encoder.Description { return e.description }

// Warnings says what is likely to compress badly, such as elements without an id. A host logs these.
func (e *Encoder) Warnings() []string { return slices.Clone(e.warnings) }
