package schema

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
)

const (
	leaveOut   = "-"
	tagOptions = "bits=, min=, max=, step=, clamp, angle, turn=, quaternion, unit=, interpolate=, visible="
)

// tagLike matches a delta tag, and what was probably meant as one.
var tagLike = regexp.MustCompile(`(?i)\b(tick)?delta\s*:|\bvisible\s*(=|:"owner)`)

func hasTag(f reflect.StructField) bool { return tagLike.MatchString(string(f.Tag)) }

// tagOf returns a field's delta tag. It refuses a near miss, because ignoring
// one could reveal a field that was meant to be restricted.
func tagOf(f reflect.StructField) (string, error) {
	tag, found := f.Tag.Lookup("delta")
	others := string(f.Tag)
	if found {
		others = strings.Replace(others, "delta:"+strconv.Quote(tag), "", 1)
	}
	switch {
	case tagLike.MatchString(others):
		return "", fmt.Errorf("the tag `%s` is not of the form `delta:\"name,option\"`", f.Tag)
	case strings.HasPrefix(tag, leaveOut+","):
		return "", fmt.Errorf("the tag %q takes no options", leaveOut)
	case f.Name == "_" && strings.ContainsAny(tag, ",="):
		return "", errors.New("a blank field's tag only renames the type; put options on the fields")
	}
	return tag, nil
}

// parseTag applies a tag to the options that a field inherits.
func parseTag(tag string, def Field) (Field, error) {
	name, options, _ := strings.Cut(tag, ",")
	def.Name = name
	if strings.Contains(name, "=") {
		return def, fmt.Errorf("the tag %q must begin with a name or a comma", tag)
	}
	numbers := map[string]*float64{"min": &def.Min, "max": &def.Max, "step": &def.Step, "turn": &def.Turn}
	for _, option := range strings.Split(options, ",") {
		option = strings.TrimSpace(option)
		key, value, _ := strings.Cut(option, "=")
		var err error
		switch {
		case option == "":
		case option == string(Angle), option == string(Quaternion):
			def.Kind = Kind(option)
		case option == "clamp":
			def.Clamp = true
		case key == "unit" && value != "":
			def.Unit = value
		case key == "interpolate" && value != "":
			def.Interpolate = Interpolation(value)
		case key == "bits":
			def.Bits, err = strconv.Atoi(value)
			if err == nil && def.Bits == 0 {
				err = strconv.ErrRange
			}
		case key == "visible" && len(def.Visible) > 0:
			return def, errors.New("visible is given twice, here or on the struct around it")
		case key == "visible":
			def.Visible = strings.Split(value, "|")
		case numbers[key] != nil:
			*numbers[key], err = strconv.ParseFloat(value, 64)
			if key != "turn" {
				def.Kind = cmp.Or(def.Kind, Quantized)
			}
		default:
			return def, fmt.Errorf("the tag's option %q is not one of %s", option, tagOptions)
		}
		if err != nil {
			return def, fmt.Errorf("the tag's option %q needs a valid number", option)
		}
	}
	return def, nil
}
