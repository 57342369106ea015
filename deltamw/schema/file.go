package schema

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Room for the most fields that a schema can have, at 256 bytes each.
const maxFile = 4 << 20

// Load reads the schema file at path. See [Parse].
func Load(path string) (*Schema, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	if err != nil {
		return nil, err
	}
	s, err := Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

// Parse reads a schema in TOML, where the keys are the fields of [Type] and
// [Field] in lower case. The text may be any bytes.
//
//	[[type]]
//	name = "player"
//	fields = [
//	  { name = "position", kind = "quantized", len = 3, min = -512, max = 512, step = 0.01 },
//	  { name = "ammo", kind = "uint", bits = 8, visible = ["owner"] },
//	]
func Parse(text []byte) (*Schema, error) {
	if len(text) > maxFile {
		return nil, fmt.Errorf("%w: the file has more than %d bytes", ErrDefinition, maxFile)
	}
	// Windows editors write a byte-order mark, and PowerShell writes UTF-16.
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDefinition, err)
	}
	if err := checkKeys(text); err != nil {
		return nil, err
	}
	var file struct {
		Types []Type `toml:"type"`
	}
	if err := toml.Unmarshal(text, &file); err != nil {
		return nil, fmt.Errorf("%w: %s", ErrDefinition, describeTOMLError(err))
	}
	return New(file.Types...)
}

// fileKeys has the keys that may follow each key. The file's own follow "".
var fileKeys = map[string][]string{
	"":       {"type"},
	"type":   {"name", "fields"},
	"fields": {"name", "kind", "bits", "min", "max", "step", "turn", "len", "list", "optional", "visible"},
}

// checkKeys stops at the first unknown key. The decoder's strict mode collects
// them all, in quadratic time. Errors of syntax are left to the decoder.
func checkKeys(text []byte) error {
	var parser unstable.Parser
	parser.Reset(text)
	for table := ""; parser.NextExpression(); {
		var err error
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			_, err = checkNode(&parser, node, table)
		} else {
			table, err = checkNode(&parser, node, "")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkNode checks the keys of a node under parent, and returns its last one.
func checkNode(parser *unstable.Parser, node *unstable.Node, parent string) (string, error) {
	switch node.Kind {
	case unstable.Array, unstable.InlineTable:
		for children := node.Children(); children.Next(); {
			if _, err := checkNode(parser, children.Node(), parent); err != nil {
				return "", err
			}
		}
	case unstable.Table, unstable.ArrayTable, unstable.KeyValue:
		for keys := node.Key(); keys.Next(); {
			key, known := keys.Node(), fileKeys[parent]
			if parent = string(key.Data); !slices.Contains(known, parent) {
				at := parser.Shape(key.Raw).Start
				return "", fmt.Errorf("%w: line %d, column %d: unknown key %.40q; the keys here are %v", ErrDefinition, at.Line, at.Column, parent, known)
			}
		}
		if node.Kind == unstable.KeyValue {
			return checkNode(parser, node.Value(), parent)
		}
	}
	return parent, nil
}

func describeTOMLError(err error) string {
	text := strings.TrimPrefix(err.Error(), "toml: ")
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := syntax.Position()
		return fmt.Sprintf("line %d, column %d: %s", line, column, text)
	}
	return text
}

// Marshal returns the schema as a file, from which [Parse] makes an equal one.
func (s *Schema) Marshal() []byte {
	var out []byte
	for i, t := range s.Types() {
		if i > 0 {
			out = append(out, '\n')
		}
		// Names are printable, so Go quotes them as TOML does.
		out = fmt.Appendf(out, "[[type]]\nname = %q\nfields = [\n", t.Name)
		for _, f := range t.Fields {
			out = f.appendTOML(out)
		}
		out = append(out, "]\n"...)
	}
	return out
}

func (f Field) appendTOML(out []byte) []byte {
	out = fmt.Appendf(out, "  { name = %q, kind = %q", f.Name, f.Kind)
	add := func(wanted bool, key string, value any) {
		if wanted {
			out = fmt.Appendf(out, ", %s = %v", key, value)
		}
	}
	add(f.Bits != 0, "bits", f.Bits)
	add(f.Kind == Quantized, "min", f.Min)
	add(f.Kind == Quantized, "max", f.Max)
	add(f.Kind == Quantized, "step", f.Step)
	add(f.Kind == Angle, "turn", f.Turn)
	add(f.Len != 0, "len", f.Len)
	add(f.List, "list", true)
	add(f.Optional, "optional", true)
	var groups []string
	for _, name := range f.Visible {
		groups = append(groups, strconv.Quote(name))
	}
	add(len(groups) > 0, "visible", "["+strings.Join(groups, ", ")+"]")
	return append(out, " },\n"...)
}
