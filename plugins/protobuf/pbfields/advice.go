package pbfields

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// survey is the types of message that a snapshot can hold, the least nested first.
type survey struct {
	all []protoreflect.MessageDescriptor
	// elements has those that some field repeats, map entries left out.
	elements []protoreflect.MessageDescriptor
}

func newSurvey(root protoreflect.MessageDescriptor) survey {
	s := survey{all: []protoreflect.MessageDescriptor{root}}
	seen := map[protoreflect.FullName]bool{root.FullName(): true}
	repeated := map[protoreflect.FullName]bool{}
	for next := 0; next < len(s.all); next++ {
		fields := s.all[next].Fields()
		for i := range fields.Len() {
			fd := fields.Get(i)
			if fd.Kind() != protoreflect.MessageKind {
				continue
			}
			name := fd.Message().FullName()
			if !seen[name] {
				seen[name] = true
				s.all = append(s.all, fd.Message())
			}
			if fd.IsList() && !repeated[name] {
				repeated[name] = true
				s.elements = append(s.elements, fd.Message())
			}
		}
	}
	return s
}

// advise returns an error for an id that names no field, and warnings of what will compress badly.
func (s survey) advise(idFields []string) (warnings []string, err error) {
	for _, name := range idFields {
		has := func(md protoreflect.MessageDescriptor) bool { return resolveID(md, name) != nil }
		if slices.ContainsFunc(s.elements, has) {
			continue
		}
		holder := slices.IndexFunc(s.all, has)
		if holder < 0 {
			return nil, fmt.Errorf("the id %q names no singular field of any message in %s", name, s.all[0].FullName())
		}
		warnings = append(warnings, fmt.Sprintf("the id %q is not used, as %s is not repeated; a nested id takes a path, such as meta.serial",
			name, s.all[holder].FullName()))
	}
	var byIndex []string
	for _, md := range s.elements {
		if findID(md, idFields) == nil {
			byIndex = append(byIndex, string(md.FullName()))
		}
	}
	if len(byIndex) > 0 {
		warnings = append(warnings, "these repeated messages have no id field and go by index, which compresses badly if they move in their list (see --id): "+abridge(byIndex))
	}
	if slices.ContainsFunc(s.all, func(md protoreflect.MessageDescriptor) bool { return md.FullName() == "google.protobuf.Any" }) {
		warnings = append(warnings, "what a google.protobuf.Any holds is coded as plain bytes; if that is the state, use the protobuf codec in place of this plugin")
	}
	return warnings, nil
}

// abridge keeps a list within one line of a host's log.
func abridge(names []string) string {
	const most = 32
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
