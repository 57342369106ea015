#!/bin/sh
# Tidies every module of go.work, and makes them require each other at one
# version: VERSION, or else the one that they have.
#
#   scripts/tidy.sh [VERSION]
#
# `go mod tidy` alone ignores go.work, and so looks for a tag of that version.
set -eu
cd "$(dirname "$0")/.."

root=$(GOWORK=off go list -m)
version=${1:-$(awk -v root="$root" '$1 == root { print $2 }' cmd/go.mod)}
modules=$(go list -m -f '{{.Path}}')
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

folder() { echo ".${1#"$root"}"; }

for module in $modules; do
	file=$(folder "$module")/go.mod
	sed -E "s#^(require )?([[:space:]]*$root(/[^ ]*)?) v[^ ]*#\1\2 $version#" "$file" >"$work/go.mod"
	cp "$work/go.mod" "$file"
done

for module in $modules; do
	here=$(folder "$module")
	cp "$here/go.mod" "$work/go.mod"
	touch "$here/go.sum"
	cp "$here/go.sum" "$work/go.sum"
	for other in $modules; do
		[ "$other" = "$module" ] || go mod edit -replace "$other=$PWD/$(folder "$other")" "$work/go.mod"
	done
	GOWORK=off go -C "$here" mod tidy -modfile "$work/go.mod"
	for other in $modules; do
		go mod edit -dropreplace "$other" "$work/go.mod"
	done
	# A module that tidy has just added has a made-up version.
	sed "s/ v0.0.0-00010101000000-000000000000/ $version/" "$work/go.mod" >"$here/go.mod"
	cp "$work/go.sum" "$here/go.sum"
done

{
	sed '/^replace (/,$d' go.work
	echo 'replace ('
	for module in $modules; do
		printf '\t%s %s => %s\n' "$module" "$version" "$(folder "$module")"
	done
	echo ')'
} >"$work/go.work"
cp "$work/go.work" go.work
