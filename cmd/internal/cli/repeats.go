package cli

import (
	"fmt"
	"reflect"

	"github.com/alecthomas/kong"
)

// RefuseRepeats returns an error if a flag that holds one value is repeated, since only the last would count.
func RefuseRepeats(parsed *kong.Context) error {
	if names := repeated(parsed); len(names) > 0 {
		return fmt.Errorf("--%s is given twice, and takes one value", names[0])
	}
	return nil
}

// RepeatWarnings stands in for [RefuseRepeats] in the commands of v1.0, where a
// script may rely on a later flag overriding an earlier one.
func RepeatWarnings(parsed *kong.Context) (warnings []string) {
	for _, name := range repeated(parsed) {
		warnings = append(warnings, fmt.Sprintf("--%s is given more than once, and only its last value counts", name))
	}
	return warnings
}

func repeated(parsed *kong.Context) (names []string) {
	uses := map[*kong.Flag]int{}
	for _, step := range parsed.Path {
		flag := step.Flag
		if flag == nil || flag.Target.Kind() == reflect.Slice {
			continue
		}
		uses[flag]++
		if uses[flag] == 2 {
			names = append(names, flag.Name)
		}
	}
	return names
}
