package schema

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/tickdelta/tickdelta/internal/textfile"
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
	text, err := textfile.Decode(text)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDefinition, err)
	}
	s, err := parseTOML(text)
	if err != nil {
		// An editor shows these characters as harmless ones, so any other message would puzzle.
		return nil, cmp.Or(findLookalike(text), err)
	}
	return s, nil
}

func parseTOML(text []byte) (*Schema, error) {
	if err := screen(text); err != nil {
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

func describeTOMLError(err error) string {
	text := strings.TrimPrefix(err.Error(), "toml: ")
	var syntax *toml.DecodeError
	if errors.As(err, &syntax) {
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
			out = f.appendTOML(out, "  ")
		}
		out = append(out, "]\n"...)
	}
	return out
}

func (f Field) appendTOML(out []byte, indent string) []byte {
	out = fmt.Appendf(out, "%s{ name = %q, kind = %q", indent, f.Name, f.Kind)
	add := func(wanted bool, key string, value any) {
		if wanted {
			out = fmt.Appendf(out, ", %s = %v", key, value)
		}
	}
	add(f.Bits != 0, "bits", f.Bits)
	add(f.Kind == Quantized, "min", f.Min)
	add(f.Kind == Quantized, "max", f.Max)
	add(f.Kind == Quantized, "step", f.Step)
	add(f.Turn != 0, "turn", f.Turn)
	add(f.Unit != "", "unit", strconv.Quote(f.Unit))
	add(f.Len != 0, "len", f.Len)
	add(f.List, "list", true)
	add(f.Key != "", "key", strconv.Quote(string(f.Key)))
	add(f.KeyBits != 0, "key_bits", f.KeyBits)
	add(f.Optional, "optional", true)
	var groups []string
	for _, name := range f.Visible {
		groups = append(groups, strconv.Quote(name))
	}
	add(len(groups) > 0, "visible", "["+strings.Join(groups, ", ")+"]")
	add(f.Clamp, "clamp", true)
	add(f.Interpolate != "", "interpolate", strconv.Quote(string(f.Interpolate)))
	if len(f.Fields) > 0 {
		out = append(out, ", fields = [\n"...)
		for _, member := range f.Fields {
			out = member.appendTOML(out, indent+"  ")
		}
		out = append(out, indent+"]"...)
	}
	return append(out, " },\n"...)
}
