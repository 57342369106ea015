package settings

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// pasted is what copying from a web page or a word processor brings along.
const pasted = "\u00a0\u2018\u2019\u201c\u201d"

// fields returns the settings of a *Server or a *Client by their names.
func fields(settings any) map[string]reflect.Value {
	value, named := reflect.ValueOf(settings).Elem(), map[string]reflect.Value{}
	for _, field := range reflect.VisibleFields(value.Type()) {
		if name := field.Tag.Get("toml"); name != "" && name != "-" {
			named[name] = value.FieldByIndex(field.Index)
		}
	}
	return named
}

// File is a settings file that is valid TOML.
type File struct {
	path string
	text []byte
	// keys are in lower case, since the decoder takes them in any.
	keys map[string]any
	// repeatsAKey says that two keys differ only in case.
	repeatsAKey bool
}

// Open reads a settings file.
func Open(path string) (*File, error) {
	text, err := readText(Path(path))
	if err != nil {
		return nil, err
	}
	if holdsInvite(text) {
		return nil, fmt.Errorf(`%s is an invite, not a settings file; to play, run "bridge client" with its name and no flag`, path)
	}
	f := &File{path: path, text: text, keys: map[string]any{}}
	var written map[string]any
	if err := toml.Unmarshal(text, &written); err != nil {
		return nil, f.locate(err, nil)
	}
	for key, value := range written {
		f.keys[strings.ToLower(key)] = value
	}
	f.repeatsAKey = len(f.keys) < len(written)
	return f, nil
}

func (f *File) names() []string { return slices.Sorted(maps.Keys(f.keys)) }

// ForClient reports whether the file is a client's and not a server's.
func (f *File) ForClient() bool {
	var listen Address
	if text, _ := f.keys["listen"].(string); listen.UnmarshalText([]byte(text)) == nil && f.keys["game"] == nil && f.keys["server"] == nil {
		return slices.Contains(games, listen.Scheme)
	}
	return f.keys["server"] != nil && f.keys["game"] == nil
}

// Apply copies the file's values into a *Server or a *Client, but for those named in keep.
func (f *File) Apply(settings any, keep ...string) error {
	target := fields(settings)
	read := reflect.New(reflect.TypeOf(settings).Elem()).Interface()
	if err := toml.NewDecoder(bytes.NewReader(f.text)).DisallowUnknownFields().Decode(read); err != nil {
		return f.locate(err, target)
	}
	source := fields(read)
	for _, name := range f.names() {
		if !slices.Contains(keep, name) && source[name].IsValid() {
			if source[name].Interface() == Path("") {
				return fmt.Errorf("%s: %s: %w", f.path, name, errNoName)
			}
			f.anchor(source[name].Addr().Interface())
			target[name].Set(source[name])
		}
	}
	return nil
}

// anchor makes the relative paths of a value count from the file's folder.
func (f *File) anchor(value any) {
	beside := func(path string) string {
		if path == "" || filepath.IsAbs(path) {
			return path
		}
		return filepath.Dir(f.path) + string(filepath.Separator) + path
	}
	program := func(path *string) {
		// A bare name is looked up in PATH.
		if filepath.Base(*path) != *path {
			*path = beside(*path)
		}
	}
	switch v := value.(type) {
	case *Path:
		*v = Path(beside(string(*v)))
	case *[]Rule:
		for i := range *v {
			program(&(*v)[i].rule.Plugin)
		}
	case *[]Program:
		for i := range *v {
			program(&(*v)[i].program.Path)
		}
	}
}

// locate gives an error of the decoder its file and line, and words that an operator knows.
func (f *File) locate(err error, known map[string]reflect.Value) error {
	if strict, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		var all []error
		for _, unknown := range strict.Errors {
			line, _ := unknown.Position()
			name := strings.Join(unknown.Key(), ".")
			all = append(all, fmt.Errorf("%s:%d: no setting %q%s", f.path, line, name, f.hint(name, known)))
		}
		return errors.Join(all...)
	}
	message := strings.TrimPrefix(err.Error(), "toml: ")
	decode, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return fmt.Errorf("%s: %s", f.path, message)
	}
	line, _ := decode.Position()
	if name := strings.Join(decode.Key(), "."); known[name].IsValid() && strings.Contains(message, "cannot ") {
		message = fmt.Sprintf("%s must be %s", name, describe(known[name].Type()))
	}
	if lines := bytes.Split(f.text, []byte("\n")); known == nil && line >= 1 && line <= len(lines) && bytes.ContainsAny(lines[line-1], pasted) {
		message = "the line has a no-break space or a curly quote; type it again with plain ones"
	}
	return fmt.Errorf("%s:%d: %s", f.path, line, message)
}

func describe(t reflect.Type) string {
	switch {
	case t.Kind() == reflect.Bool:
		return "true or false, without quotes"
	case t.Kind() == reflect.Int:
		return "a whole number, without quotes"
	case t == reflect.TypeFor[Addresses]():
		return "a string in quotes, or a list of them"
	case t == reflect.TypeFor[[]int]():
		return "a list of numbers, as in [1, 10, 2, 1]"
	case t.Kind() == reflect.Slice:
		return `a list of strings, as in ["a", "b"]`
	}
	return "a string in quotes"
}

// hint guesses what was meant by a name that is no setting.
func (f *File) hint(name string, known map[string]reflect.Value) string {
	if _, isTable := f.keys[strings.ToLower(name)].(map[string]any); isTable {
		return "; the file has no [sections]"
	}
	if fields(&Server{})[name].IsValid() {
		return "; only bridge server has it"
	}
	if fields(&Client{})[name].IsValid() {
		return "; only bridge client has it"
	}
	if name == "token" {
		return "; put it in a file of its own, named by token-file, or in " + tokenVariable
	}
	best, least := "", 3
	for candidate := range known {
		if d := distance(strings.ToLower(name), candidate); d < least || d == least && candidate < best {
			best = candidate
			least = d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}

// distance counts the edits that turn a into b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
