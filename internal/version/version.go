// Package version says which release a program is, for its --version.
package version

import (
	"fmt"
	"runtime/debug"

	"github.com/tickdelta/tickdelta/deltamw"
)

// release overrides what the build recorded:
//
//	go build -ldflags "-X github.com/tickdelta/tickdelta/internal/version.release=v1.2.3"
var release string

// Release returns the module's version, such as "v1.2.3", or "devel" if the build recorded none.
func Release() string {
	info, _ := debug.ReadBuildInfo()
	return choose(release, info)
}

// Line returns what a program prints for --version.
func Line(program string) string {
	return fmt.Sprintf("%s %s (wire version %d)", program, Release(), deltamw.WireVersion)
}

func choose(override string, info *debug.BuildInfo) string {
	switch {
	case override != "":
		return override
	case info != nil && info.Main.Version != "" && info.Main.Version != "(devel)":
		return info.Main.Version
	}
	return "devel"
}
