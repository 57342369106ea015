// Package interop holds only tests. They play recorded matches between today's code
// and a build of the first release, each in a process of its own, on virtual time.
//
// FIRST_RELEASE names a folder with the first release's source:
//
//	git worktree add ../first 2fe5690
//	FIRST_RELEASE=$PWD/../first go test ./deltamw/internal/interop
package interop
