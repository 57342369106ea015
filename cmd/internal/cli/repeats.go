package cli

import (
	"fmt"
	"reflect"

	"github.com/alecthomas/kong"
)

// RefuseRepeats returns an error if a flag that holds one value is repeated, since only the last would count.
func RefuseRepeats(parsed *kong.Context) error {
	if flags := repeated(parsed); len(flags) > 0 {
		return fmt.Errorf("--%s is given twice, and takes one value", flags[0].Name)
	}
	return nil
}

// RepeatWarnings stands in for [RefuseRepeats] in the commands of v1.0, where a
// script may rely on a later flag overriding an earlier one.
func RepeatWarnings(parsed *kong.Context) (warnings []string) {
	for _, flag := range repeated(parsed) {
		warning := fmt.Sprintf("--%s is given more than once, and only its last value counts", flag.Name)
		if flag.Target.Kind() == reflect.Slice {
			warning += "; to give several, put commas between them"
		}
		warnings = append(warnings, warning)
	}
	return warnings
}

func repeated(parsed *kong.Context) (flags []*kong.Flag) {
	uses := map[*kong.Flag]int{}
	for _, step := range parsed.Path {
		flag := step.Flag
		// Each use adds to a plain slice. A named list parses its own text, and is one value.
		if flag == nil || flag.IsSlice() {
			continue
		}
		uses[flag]++
		if uses[flag] == 2 {
			flags = append(flags, flag)
		}
	}
	return flags
}
