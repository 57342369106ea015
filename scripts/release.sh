#!/bin/sh
# Builds the release archives, with static binaries and their checksums, and
# tags every module. It pushes nothing.
#
#   scripts/release.sh VERSION [FOLDER] [OS/ARCH]...
set -eu

version=${1:?usage: $0 VERSION [FOLDER] [OS/ARCH]...}
# From v2 on, Go wants the major version in every import path.
if ! echo "$version" | grep -Eqx 'v[01](\.(0|[1-9][0-9]*)){2}(-[0-9A-Za-z.-]+)?'; then
	echo "the version must look like v1.2.3 or v1.2.3-rc.1, not $version" >&2
	exit 2
fi
mkdir -p "${2:-dist}"
out=$(cd "${2:-dist}" && pwd)
shift $(($# < 2 ? $# : 2))
[ $# -gt 0 ] || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64

cd "$(dirname "$0")/.."
root=$(GOWORK=off go list -m)
flags="-s -w -X $root/internal/version.release=$version"
programs="cmd/tickdelta cmd/bridge plugins/protobuf plugins/supertuxkart"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Go finds the module in the folder a/b by the tag a/b/VERSION.
tags=$(go list -m | sed -e "s#^$root##" -e "s#\$#/$version#" -e 's#^/##')
required=$(awk -v root="$root" '$1 == root { print $2 }' cmd/go.mod)

# refuse_to_mislabel stops unless the tags would name exactly what is built.
refuse_to_mislabel() {
	changes=$(git status --porcelain --untracked-files=no && git ls-files --others --exclude-standard '*.go')
	if [ -n "$changes" ]; then
		printf 'commit these changes first, since the tags must name what is built:\n%s\n' "$changes" >&2
		exit 1
	fi
	for tag in $tags; do
		tagged=$(git rev-parse --quiet --verify "refs/tags/$tag^{commit}") || continue
		if [ "$tagged" != "$(git rev-parse HEAD)" ] || [ "$required" != "$version" ]; then
			echo "the tag $tag exists already, for other code" >&2
			exit 1
		fi
	done
}

# require_version commits go.mod files in which the modules require each other at this version.
require_version() {
	[ "$required" != "$version" ] || return 0
	for file in go.work $(git ls-files '*/go.mod'); do
		sed -E "s#($root(/[^ ]*)?) $required#\1 $version#" "$file" >"$work/file"
		cp "$work/file" "$file"
	done
	git commit --quiet --all --message "Release $version"
}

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
	repository=https://$root/blob/$version
	cp -R LICENSE docs "$1"
	sed -E "s#\]\((examples|CONTRIBUTING)#]($repository/\1#g" README.md >"$1/README.md"
	for page in docs/*.md; do
		sed "s#](\.\./#]($repository/#g" "$page" >"$1/$page"
	done
	for page in docs/*/*.md; do
		sed "s#](\.\./\.\./#]($repository/#g" "$page" >"$1/$page"
	done
}

refuse_to_mislabel
require_version

for target; do
	export CGO_ENABLED=0 GOOS="${target%/*}" GOARCH="${target#*/}"
	name=tickdelta-$version-$GOOS-$GOARCH
	echo "$name" >&2
	mkdir -p "$work/$name/plugins"
	for program in $programs; do
		go build -trimpath -ldflags "$flags" -o "$work/$name/${program#cmd/}$(go env GOEXE)" "./$program"
	done
	[ "$GOOS" != linux ] || cp cmd/bridge/*.service "$work/$name"
	manual "$work/$name"
	licenses >"$work/$name/THIRD_PARTY_LICENSES"
	if [ "$GOOS" = windows ]; then
		rm -f "$out/$name.zip"
		(cd "$work" && zip -qr "$out/$name.zip" "$name")
	else
		tar -C "$work" -czf "$out/$name.tar.gz" "$name"
	fi
done

for tag in $tags; do
	git tag --list "$tag" | grep -q . || git tag "$tag"
done
echo "to publish: git push --atomic origin HEAD $(echo "$tags" | xargs)" >&2

cd "$out"
if command -v sha256sum >/dev/null; then
	sha256sum "tickdelta-$version"-* >SHA256SUMS
else
	shasum -a 256 "tickdelta-$version"-* >SHA256SUMS
fi
