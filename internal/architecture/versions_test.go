package architecture

import (
	"regexp"
	"strings"
	"testing"
)

// scripts/release.sh writes all of these, so a version that is changed by hand in one place fails here.
func TestTheClientsHaveTheVersionOfTheGoModules(t *testing.T) {
	find := func(file, pattern string) string {
		match := regexp.MustCompile(pattern).FindStringSubmatch(read(t, root, file))
		if match == nil {
			t.Fatalf("%s has no version of the form %s", file, pattern)
		}
		return match[1]
	}
	release := find("cmd/go.mod", `/tickdelta v(\S+)`)
	// CMake has no place for a suffix such as -rc.1.
	numbers, _, _ := strings.Cut(release, "-")
	for _, c := range []struct{ file, pattern, want string }{
		{"clients/typescript/package.json", `"version": "(.*)"`, release},
		{"clients/typescript/package-lock.json", `"version": "(.*)"`, release},
		{"clients/typescript/package-lock.json", `"": \{[^{]*"version": "(.*)"`, release},
		{"clients/csharp/Tickdelta/package.json", `"version": "(.*)"`, release},
		{"clients/csharp/Tickdelta.csproj", `<Version>(.*)</Version>`, release},
		{"clients/c/include/tickdelta.h", `#define TD_VERSION "(.*)"`, release},
		{"clients/c/CMakeLists.txt", `project\(tickdelta VERSION (\S+)`, numbers},
	} {
		if got := find(c.file, c.pattern); got != c.want {
			t.Errorf("%s has the version %s, want %s", c.file, got, c.want)
		}
	}
}
