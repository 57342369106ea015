package cli

import (
	"fmt"
	"reflect"

	"github.com/alecthomas/kong"
)

// Once returns an error if a flag that holds one value is repeated, since only the last would count.
func Once(parsed *kong.Context) error {
	seen := map[*kong.Flag]bool{}
	for _, step := range parsed.Path {
		flag := step.Flag
		if flag == nil || flag.Target.Kind() == reflect.Slice {
			continue
		}
		if seen[flag] {
			return fmt.Errorf("--%s is given twice, and takes one value", flag.Name)
		}
		seen[flag] = true
	}
	return nil
}
