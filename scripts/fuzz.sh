#!/bin/sh
# Runs every fuzz target in turn, and stops at the first finding.
#
#   scripts/fuzz.sh [TIME] [PACKAGE]...
set -eu
cd "$(dirname "$0")/.."

time=${1:-5m}
shift $(($# > 0))
for package in $(go list "${@:-work}"); do
	targets=$(go test -list '^Fuzz' "$package")
	for target in $(echo "$targets" | grep '^Fuzz'); do
		echo "== $package $target" >&2
		# By default a minute goes to shrinking each new input, which leaves little for the search.
		go test "$package" -run '^$' -fuzz "^$target\$" -fuzztime "$time" -fuzzminimizetime 100x
	done
done
