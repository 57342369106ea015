#!/bin/sh
# Builds the release archives, with static binaries and their checksums.
#
#   scripts/release.sh VERSION [FOLDER] [OS/ARCH]...
set -eu

version=${1:?usage: $0 VERSION [FOLDER] [OS/ARCH]...}
case $version in
v[0-9]*) ;;
*) echo "the version must look like v1.2.3, not $version" >&2 && exit 2 ;;
esac
mkdir -p "${2:-dist}"
out=$(cd "${2:-dist}" && pwd)
shift $(($# < 2 ? $# : 2))
[ $# -gt 0 ] || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64

cd "$(dirname "$0")/.."
flags="-s -w -X $(go list -m)/internal/version.release=$version"
programs="cmd/tickdelta cmd/bridge plugins/protobuf plugins/supertuxkart"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# licenses copies the terms of Go and of every module in the programs, as most of them require.
licenses() {
	{
		echo "go $(go env GOROOT)"
		for program in $programs; do
			go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' "./$program"
		done
	} | sort -u | while read -r path folder; do
		for file in "$folder"/LICENSE* "$folder"/NOTICE* "$folder"/COPYING*; do
			[ ! -f "$file" ] || { printf '\n==== %s ====\n\n' "$path" && cat "$file"; }
		done
	done
}

# manual copies the docs. Links to what an archive lacks go to the repository.
manual() {
	repository=https://$(go list -m)/blob/$version
	cp -R LICENSE docs "$1"
	sed -E "s#\]\((examples|CONTRIBUTING)#]($repository/\1#g" README.md >"$1/README.md"
	for page in docs/*.md; do
		sed "s#](\.\./#]($repository/#g" "$page" >"$1/$page"
	done
}

for target; do
	export CGO_ENABLED=0 GOOS="${target%/*}" GOARCH="${target#*/}"
	name=tickdelta-$version-$GOOS-$GOARCH
	echo "$name" >&2
	mkdir -p "$work/$name/plugins"
	for program in $programs; do
		go build -trimpath -ldflags "$flags" -o "$work/$name/${program#cmd/}$(go env GOEXE)" "./$program"
	done
	manual "$work/$name"
	licenses >"$work/$name/THIRD_PARTY_LICENSES"
	if [ "$GOOS" = windows ]; then
		rm -f "$out/$name.zip"
		(cd "$work" && zip -qr "$out/$name.zip" "$name")
	else
		tar -C "$work" -czf "$out/$name.tar.gz" "$name"
	fi
done

cd "$out"
if command -v sha256sum >/dev/null; then
	sha256sum "tickdelta-$version"-* >SHA256SUMS
else
	shasum -a 256 "tickdelta-$version"-* >SHA256SUMS
fi
