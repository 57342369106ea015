#!/bin/sh
# Commits the version, builds the archives of the programs, the npm package and the
# archive of the C library, writes their checksums, and tags every module. It pushes
# nothing. Besides Go it needs Node, clang, lld and shasum, and zip for Windows.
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
number=${version#v}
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

# rewrite edits a file with sed, whose -i differs among systems.
rewrite() {
	sed -E "$2" "$1" >"$work/file"
	cp "$work/file" "$1"
}

# commit_version makes the modules require each other at this version, and gives it to the clients.
commit_version() {
	for file in go.work $(git ls-files '*/go.mod'); do
		rewrite "$file" "s#($root(/[^ ]*)?) $required#\1 $version#"
	done
	json='s#("version": ")[^"]*#\1'$number'#'
	rewrite clients/typescript/package.json "$json"
	# The package's own entries come before those of its dependencies.
	rewrite clients/typescript/package-lock.json "1,/node_modules/$json"
	rewrite clients/csharp/Tickdelta/package.json "$json"
	rewrite clients/csharp/Tickdelta.csproj "s#<Version>[^<]*#<Version>$number#"
	rewrite clients/c/include/tickdelta.h "s#(define TD_VERSION \")[^\"]*#\1$number#"
	# CMake has no place for a suffix such as -rc.1.
	rewrite clients/c/CMakeLists.txt "s#(project\(tickdelta VERSION )[^ ]*#\1${number%%-*}#"
	git diff --quiet || git commit --quiet --all --message "Release $version"
}

# pack_clients works from the commit, so that no stray file of the working tree gets in.
pack_clients() {
	git archive HEAD clients/c clients/typescript | tar -C "$work" -xf -
	echo "tickdelta-$number.tgz" | tee -a "$work/built" >&2
	(cd "$work/clients/typescript" && npm ci --silent --no-audit --no-fund && npm pack --silent --pack-destination "$out" >/dev/null)

	name=tickdelta-c-$version
	echo "$name.tar.gz" | tee -a "$work/built" >&2
	mkdir "$work/$name"
	cp LICENSE "$work/$name"
	(cd "$work/clients/c" && cp -R CMakeLists.txt examples include src "$work/$name")
	tar -C "$work" -czf "$out/$name.tar.gz" "$name"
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
	sed -E -e "s%\]\(([^):#]+[)#])%]($repository/\1%g" -e "s#\]\($repository/(docs/|LICENSE)#](\1#g" README.md >"$1/README.md"
	for page in docs/*.md; do
		sed "s#](\.\./#]($repository/#g" "$page" >"$1/$page"
	done
	for page in docs/*/*.md; do
		sed "s#](\.\./\.\./#]($repository/#g" "$page" >"$1/$page"
	done
}

refuse_to_mislabel
commit_version
pack_clients

for target; do
	export CGO_ENABLED=0 GOOS="${target%/*}" GOARCH="${target#*/}"
	name=tickdelta-$version-$GOOS-$GOARCH
	archive=$name.tar.gz
	[ "$GOOS" != windows ] || archive=$name.zip
	echo "$archive" | tee -a "$work/built" >&2
	mkdir -p "$work/$name/plugins"
	for program in $programs; do
		go build -trimpath -ldflags "$flags" -o "$work/$name/${program#cmd/}$(go env GOEXE)" "./$program"
	done
	[ "$GOOS" != linux ] || cp cmd/bridge/*.service "$work/$name"
	manual "$work/$name"
	licenses >"$work/$name/THIRD_PARTY_LICENSES"
	if [ "$GOOS" = windows ]; then
		rm -f "$out/$archive"
		(cd "$work" && zip -qr "$out/$archive" "$name")
	else
		tar -C "$work" -czf "$out/$archive" "$name"
	fi
done

for tag in $tags; do
	git tag --list "$tag" | grep -q . || git tag "$tag"
done
echo "to publish: git push --atomic origin HEAD $(echo "$tags" | xargs)" >&2
echo "            npm publish $out/tickdelta-$number.tgz" >&2

cd "$out"
xargs shasum -a 256 <"$work/built" >SHA256SUMS
