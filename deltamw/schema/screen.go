package schema

import (
	"fmt"
	"slices"

	"github.com/pelletier/go-toml/v2/unstable"
)

// fileKeys has the keys that may follow each key. The file's own follow "".
var fileKeys = map[string][]string{
	"":       {"type"},
	"type":   {"name", "fields"},
	"fields": {"name", "kind", "bits", "min", "max", "step", "turn", "len", "list", "optional", "visible"},
}

// Each table of a file is a type or a field.
const maxTables = maxTypes + maxSchemaParts

// screen refuses what the decoder would pass over, or spend too much on: its
// strict mode collects every unknown key, in quadratic time. Errors of syntax
// are left to the decoder.
func screen(text []byte) error {
	var s screener
	s.parser.Reset(text)
	for table := ""; s.parser.NextExpression(); {
		var err error
		if node := s.parser.Expression(); node.Kind == unstable.KeyValue {
			_, err = s.check(node, table)
		} else {
			table, err = s.check(node, "")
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
func (s *screener) check(node *unstable.Node, parent string) (string, error) {
	if node.Kind == unstable.InlineTable || node.Kind == unstable.ArrayTable {
		if s.tables++; s.tables > maxTables {
			return "", fmt.Errorf("%w: the file has more than %d types and fields", ErrDefinition, maxTables)
		}
	}
	switch node.Kind {
	case unstable.Array, unstable.InlineTable:
		for children := node.Children(); children.Next(); {
			if _, err := s.check(children.Node(), parent); err != nil {
				return "", err
			}
		}
	case unstable.Table, unstable.ArrayTable, unstable.KeyValue:
		for keys := node.Key(); keys.Next(); {
			key, known := keys.Node(), fileKeys[parent]
			if parent = string(key.Data); !slices.Contains(known, parent) {
				return "", s.errorAt(key, fmt.Sprintf("unknown key %.40q; the keys here are %v", parent, known))
			}
			if parent == "visible" && node.Kind == unstable.KeyValue && isEmptyArray(node.Value()) {
				return "", s.errorAt(key, "visible names nobody; name a group, or leave it out to show the field to everyone")
			}
		}
		if node.Kind == unstable.KeyValue {
			return s.check(node.Value(), parent)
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
