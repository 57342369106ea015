package schema

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/pelletier/go-toml/v2/unstable"
)

// fileKeys has the keys that may follow each key. The file's own follow "".
var fileKeys = map[string][]string{
	"":     {"type"},
	"type": {"name", "fields"},
	"fields": {
		"name", "kind", "bits", "min", "max", "step", "turn", "unit", "len", "list", "key", "key_bits",
		"optional", "visible", "clamp", "interpolate", "fields",
	},
}

// Each table of a file is a type or a field.
const maxTables = maxTypes + maxSchemaParts

// maxBrackets is more than seven for each table. The oldest parser that a game may
// have calls itself for each bracket, and would overflow the stack.
const maxBrackets = 1 << 17

// screen refuses what the decoder would pass over, or spend too much on: its
// strict mode collects every unknown key, in quadratic time. Errors of syntax
// are left to the decoder.
func screen(text []byte) error {
	if bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > maxBrackets {
		return fmt.Errorf("%w: the file has more than %d opening brackets", ErrDefinition, maxBrackets)
	}
	var s screener
	s.parser.Reset(text)
	for table := ""; s.parser.NextExpression(); {
		var err error
		if node := s.parser.Expression(); node.Kind == unstable.KeyValue {
			_, err = s.check(node, table, 0)
		} else {
			table, err = s.check(node, "", 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type screener struct {
	parser unstable.Parser
	tables int
}

// check checks a node under the key parent, and returns the node's last key.
// depth counts the lists of fields around the node.
func (s *screener) check(node *unstable.Node, parent string, depth int) (string, error) {
	if node.Kind == unstable.InlineTable || node.Kind == unstable.ArrayTable {
		s.tables++
		if s.tables > maxTables {
			return "", fmt.Errorf("%w: the file has more than %d types and fields", ErrDefinition, maxTables)
		}
	}
	switch node.Kind {
	case unstable.Array, unstable.InlineTable:
		for children := node.Children(); children.Next(); {
			if _, err := s.check(children.Node(), parent, depth); err != nil {
				return "", err
			}
		}
	case unstable.Table, unstable.ArrayTable, unstable.KeyValue:
		for keys := node.Key(); keys.Next(); {
			key := keys.Node()
			known := fileKeys[parent]
			parent = string(key.Data)
			if parent == "fields" {
				depth++
			}
			// The outermost fields are those of the type.
			if depth > 1+maxDepth {
				return "", s.errorAt(key, errTooDeep.Error())
			}
			if !slices.Contains(known, parent) {
				return "", s.errorAt(key, fmt.Sprintf("unknown key %.40q; the keys here are %v", parent, known))
			}
			if parent == "visible" && node.Kind == unstable.KeyValue && isEmptyArray(node.Value()) {
				return "", s.errorAt(key, "visible names nobody; name a group, or leave it out to show the field to everyone")
			}
		}
		if node.Kind == unstable.KeyValue {
			return s.check(node.Value(), parent, depth)
		}
	}
	return parent, nil
}

func isEmptyArray(node *unstable.Node) bool {
	return node.Kind == unstable.Array && node.Child() == nil
}

func (s *screener) errorAt(key *unstable.Node, fault string) error {
	at := s.parser.Shape(key.Raw).Start
	return fmt.Errorf("%w: line %d, column %d: %s", ErrDefinition, at.Line, at.Column, fault)
}
