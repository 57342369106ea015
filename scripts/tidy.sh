#!/bin/sh
# Tidies every module of go.work. `go mod tidy` alone ignores go.work, and so
# looks for the sibling modules' tags, which may not exist yet.
#
#   scripts/tidy.sh
set -eu
cd "$(dirname "$0")/.."

root=$(GOWORK=off go list -m)
version=$(awk -v root="$root" '$1 == root { print $2 }' cmd/go.mod)
modules=$(go list -m)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

folder_of() { echo ".${1#"$root"}"; }

# tidy works on a copy of a module's go.mod in which folders replace its siblings.
tidy() {
	folder=$(folder_of "$1")
	touch "$folder/go.sum"
	cp "$folder/go.mod" "$folder/go.sum" "$work"
	for sibling in $modules; do
		[ "$sibling" = "$1" ] || go mod edit -replace "$sibling=$PWD/$(folder_of "$sibling")" "$work/go.mod"
	done
	GOWORK=off go -C "$folder" mod tidy -modfile "$work/go.mod"
	for sibling in $modules; do
		go mod edit -dropreplace "$sibling" "$work/go.mod"
	done
	# A sibling that tidy has just added has a made-up version.
	sed "s/ v0.0.0-00010101000000-000000000000/ $version/" "$work/go.mod" >"$folder/go.mod"
	cp "$work/go.sum" "$folder/go.sum"
}

for module in $modules; do
	tidy "$module"
done

{
	sed '/^replace (/,$d' go.work
	echo 'replace ('
	for module in $modules; do
		printf '\t%s %s => %s\n' "$module" "$version" "$(folder_of "$module")"
	done
	echo ')'
} >"$work/go.work"
cp "$work/go.work" go.work
