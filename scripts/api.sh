#!/bin/sh
# Compares the public Go API with the record of the last release, and fails on
# an incompatible change. At a release, `record` adds what is new to the record.
#
#   scripts/api.sh [record]
set -eu
cd "$(dirname "$0")/.."

# The workspace puts the packages of every module under this one path.
module=$(GOWORK=off go list -m)
record=api/v1.apidiff
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
GOBIN=$work go install golang.org/x/exp/cmd/apidiff@v0.0.0-20261121134650-e1094eeca1b5

CGO_ENABLED=0 GOFLAGS=-trimpath "$work/apidiff" -m -w "$work/now" "$module"
[ -f "$record" ] || [ "${1:-}" != record ] || cp "$work/now" "$record"
# apidiff exits with 0 whatever it finds, and names each internal package that it skips.
"$work/apidiff" -m -incompatible "$record" "$work/now" >"$work/changes" 2>"$work/log" || { cat "$work/log" >&2 && exit 1; }
# It also takes a type that has moved behind an alias for another. plugins/released_test.go checks those.
# WireVersion is documented as the newest version, so its value moves with each.
if grep -v -x -F -f api/moved.txt "$work/changes" | grep -v -e "^- ./deltamw.WireVersion: value changed" \
	-e "^- package $module/cmd/" -e "^- package $module/examples/" >&2; then
	echo "these changes would break programs written against a release" >&2
	exit 1
fi
[ "${1:-}" != record ] || cp "$work/now" "$record"
