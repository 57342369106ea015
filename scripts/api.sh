#!/bin/sh
# Compares the public Go API of every module with the record of each release in
# api/, and fails on a change that would break a program written against one.
#
#   scripts/api.sh [record]
#
# If the check passes, `record` saves today's API under the version at which the
# modules require each other. To take back a name that has not been released
# yet, delete the record of that version first.
set -eu
cd "$(dirname "$0")/.."

case "$*" in
'' | record) ;;
*) echo "usage: scripts/api.sh [record]" >&2 && exit 2 ;;
esac

# The workspace puts the packages of every module under the root module's path.
root=$(GOWORK=off go list -m)
version=$(awk -v root="$root" '$1 == root { print $2 }' cmd/go.mod)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
GOBIN=$work go install golang.org/x/exp/cmd/apidiff@v0.0.0-20261121134650-e1094eeca1b5
GOWORK=$PWD/go.work CGO_ENABLED=0 GOFLAGS=-trimpath "$work/apidiff" -m -w "$work/now" "$root"

broken=false
for record in api/*.apidiff; do
	release=$(basename "$record" .apidiff)
	# apidiff exits with 0 whatever it finds, and names each internal package that it skips.
	"$work/apidiff" -m -incompatible "$record" "$work/now" >"$work/changes" 2>"$work/log" || { cat "$work/log" >&2 && exit 1; }
	# It takes a type that has moved behind an alias for another type. A release's .moved.txt
	# lists those reports, and plugins/released_test.go checks the types instead.
	moved=api/$release.moved.txt
	[ -f "$moved" ] || moved=/dev/null
	# WireVersion is documented as the newest version, so its value moves with each.
	# No program can import what is in cmd, examples and clients.
	if grep -v -x -F -f "$moved" "$work/changes" | grep -v -E -e '^- \./deltamw\.WireVersion: value changed' \
		-e "^- (package $root|\.)/(cmd|examples|clients)/" >&2; then
		echo "the changes above would break programs written against $release" >&2
		broken=true
	fi
done
if $broken; then
	exit 1
fi
[ "$*" != record ] || cp "$work/now" "api/$version.apidiff"
