package pbfields

import (
	"hash/crc32"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// idPath leads from an element to its id: through nested messages, to a field
// that is either a scalar or a message of scalars. Nil stands for no id.
type idPath []protoreflect.FieldDescriptor

// findID returns the id of the elements of a map or a repeated message.
func findID(element protoreflect.MessageDescriptor, named []string) idPath {
	if element.IsMapEntry() {
		return idPath{element.Fields().ByNumber(1)}
	}
	for _, name := range named {
		if path := resolveID(element, name); path != nil {
			return path
		}
	}
	// Of the usual names any scalar comes first. It is part of the plugin's
	// version, so another choice would not pair with the plugins already shipped.
	var message idPath
	for _, name := range []string{"id", string(element.Name()) + "id", "entityid", "objectid", "netid", "networkid", "uid", "guid", "uuid"} {
		path := resolveID(element, name)
		if path.isOwnScalar() {
			return path
		}
		if message == nil {
			message = path
		}
	}
	return message
}

// resolveID follows a name such as "meta.serial", and returns nil unless it leads to an id.
func resolveID(from protoreflect.MessageDescriptor, name string) idPath {
	var path idPath
	for step := range strings.SplitSeq(name, ".") {
		if from == nil {
			return nil
		}
		fields := singularFields(from)
		i := slices.IndexFunc(fields, func(fd protoreflect.FieldDescriptor) bool { return fold(string(fd.Name())) == fold(step) })
		if i < 0 {
			return nil
		}
		path = append(path, fields[i])
		from = fields[i].Message()
	}
	if len(path.reader().parts) == 0 {
		return nil
	}
	return path
}

func fold(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

func singularFields(md protoreflect.MessageDescriptor) (singular []protoreflect.FieldDescriptor) {
	for i := range md.Fields().Len() {
		fd := md.Fields().Get(i)
		if fd.Cardinality() != protoreflect.Repeated && fd.Kind() != protoreflect.GroupKind {
			singular = append(singular, fd)
		}
	}
	return singular
}

// isOwnScalar reports whether the id is a scalar of the element itself.
func (p idPath) isOwnScalar() bool { return len(p) == 1 && p[0].Message() == nil }

// idReader reads an element's id from its bytes.
type idReader struct {
	// within is the nested messages that lead to the parts, which make the id together.
	within []protowire.Number
	parts  []idPart
}

type idPart struct {
	scalar
	number protowire.Number
}

func (p idPath) reader() *idReader {
	r := new(idReader)
	for _, fd := range p {
		if fd.Message() != nil {
			r.within = append(r.within, fd.Number())
		}
	}
	parts := p[len(p)-1:]
	if message := parts[0].Message(); message != nil {
		parts = singularFields(message)
	}
	for _, fd := range parts {
		r.parts = append(r.parts, idPart{scalars[fd.Kind()], fd.Number()})
	}
	return r
}

// Each part of an id weighs this much more than the one before. Small parts then
// keep their order, and as the factor is odd, no part is ever shifted out.
const partWeight = 1<<16 + 1

// read only decides which entities are coded against each other, so any answer is safe.
func (r *idReader) read(element []byte) (id uint64) {
	for _, number := range r.within {
		element, _ = protowire.ConsumeBytes(findField(element, number, protowire.BytesType))
	}
	for _, part := range slices.Backward(r.parts) {
		v, _ := part.consume(findField(element, part.number, part.wire))
		id = id*partWeight + v.number + uint64(crc32.ChecksumIEEE(v.bytes))
	}
	return id
}

// findField returns what follows the first such tag in a message, or nil.
func findField(message []byte, number protowire.Number, wire protowire.Type) []byte {
	for len(message) > 0 {
		foundNumber, foundWire, size := protowire.ConsumeField(message)
		if size < 0 {
			break
		}
		if foundNumber == number && foundWire == wire {
			_, _, tagSize := protowire.ConsumeTag(message)
			return message[tagSize:]
		}
		message = message[size:]
	}
	return nil
}
