package pbfields

import (
	"cmp"
	"fmt"
	"hash"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/tickdelta/tickdelta/deltamw/schema"
)

// These keep within the limits of a schema, and stop the planning of a
// recursive message early.
const (
	maxTypes  = 1000
	maxFields = 8000
	maxName   = 200
)

// collection is a type of entity: the root, a map or a repeated message.
type collection struct {
	typ     int
	message *message
	// id identifies an element. Without one, its index does.
	id *idReader
	// key is the id, if that is a scalar of the element itself. Join needs to know no other.
	key *field
	// shift is the slot of an element's place on the wire, less its place by id.
	// parent is the slot of the id of the entity that holds it. Either may be none.
	shift, parent int
}

// message says where the fields of a message lie in an entity.
type message struct {
	// fields is sorted by number.
	fields   []*field
	byNumber map[protowire.Number]*field
	// notes is the slot of the departures from the usual encoding. It is null in
	// a nested message that is absent.
	notes int
}

const none = -1

type field struct {
	scalar
	number protowire.Number
	// index is the field's place in its message.
	index int
	// explicit says that a zero is written too.
	explicit, repeated, packed bool
	// inID says that the slot holds the value less the one that the entity's id implies.
	inID bool

	// A field has one of these.
	slot     int
	nested   *message
	elements *collection
}

type planner struct {
	idFields []string
	maxDepth int
	digest   hash.Hash

	types       []schema.Type
	collections []*collection
	fields      int
	// path has the messages that enclose the one being planned.
	path []protoreflect.FullName
}

func (p *planner) tooLarge() bool { return len(p.types) > maxTypes || p.fields > maxFields }

func (p *planner) schema() (*schema.Schema, error) {
	if p.tooLarge() {
		return nil, fmt.Errorf("it has more than %d fields", maxFields)
	}
	return schema.New(p.types...)
}

func (p *planner) collection(md protoreflect.MessageDescriptor, name string, holder *collection) *collection {
	c := &collection{typ: len(p.types), shift: none, parent: none}
	p.types = append(p.types, schema.Type{Name: shorten(name, c.typ)})
	p.collections = append(p.collections, c)
	c.message = p.message(md, c, "")
	if holder == nil {
		return c
	}
	path := findID(md, p.idFields)
	if path != nil {
		c.id = path.reader()
	}
	if path.isOwnScalar() {
		c.key = c.message.byNumber[path[0].Number()]
		c.key.inID = c.key.kind == schema.Int || c.key.kind == schema.Uint
		fmt.Fprintln(p.digest, "key", c.typ, c.key.number)
	}
	c.shift = p.slot(c, schema.Field{Name: "#shift", Kind: schema.Int})
	if holder.typ != 0 {
		c.parent = p.slot(c, schema.Field{Name: "#parent", Kind: schema.Uint, Bits: 64})
	}
	return c
}

func (p *planner) message(md protoreflect.MessageDescriptor, in *collection, prefix string) *message {
	p.path = append(p.path, md.FullName())
	defer func() { p.path = p.path[:len(p.path)-1] }()

	all := make([]protoreflect.FieldDescriptor, md.Fields().Len())
	for i := range all {
		all[i] = md.Fields().Get(i)
	}
	slices.SortFunc(all, func(a, b protoreflect.FieldDescriptor) int { return cmp.Compare(a.Number(), b.Number()) })
	m := &message{byNumber: map[protowire.Number]*field{}}
	for _, fd := range all {
		// A group has no length, and is kept in the notes as an unknown field is.
		if fd.Kind() != protoreflect.GroupKind {
			f := p.field(fd, in, prefix+string(fd.Name()))
			f.index = len(m.fields)
			m.fields = append(m.fields, f)
			m.byNumber[f.number] = f
		}
	}
	m.notes = p.slot(in, schema.Field{Name: prefix + "#notes", Kind: schema.Bytes, Optional: prefix != ""})
	return m
}

func (p *planner) field(fd protoreflect.FieldDescriptor, in *collection, name string) *field {
	f := &field{
		scalar: scalars[fd.Kind()], number: fd.Number(), slot: none,
		repeated: fd.Cardinality() == protoreflect.Repeated, packed: fd.IsPacked(),
		explicit: fd.HasPresence() || fd.ContainingMessage().IsMapEntry(),
	}
	fmt.Fprintln(p.digest, in.typ, f.number, int(fd.Kind()), f.repeated, f.packed, f.explicit)
	opens := fd.Message() != nil && len(p.path) <= p.maxDepth && !p.tooLarge()
	switch {
	case opens && f.repeated:
		f.elements = p.collection(fd.Message(), p.types[in.typ].Name+"."+name, in)
	case opens && (fd.ContainingMessage().IsMapEntry() || !slices.Contains(p.path, fd.Message().FullName())):
		// Flattening a message into itself would widen every entity for the sake of a few.
		f.nested = p.message(fd.Message(), in, name+".")
	default:
		f.slot = p.slot(in, schema.Field{Name: name, Kind: f.kind, Bits: f.schemaBits(), List: f.repeated, Optional: f.explicit})
	}
	return f
}

func (p *planner) slot(in *collection, f schema.Field) int {
	t := &p.types[in.typ]
	f.Name = shorten(f.Name, len(t.Fields))
	t.Fields = append(t.Fields, f)
	p.fields++
	return len(t.Fields) - 1
}

func shorten(name string, index int) string {
	if len(name) <= maxName {
		return name
	}
	return fmt.Sprintf("#%d%s", index, name[len(name)-maxName/2:])
}
