#!/usr/bin/env bash
# Releases a copy of the working tree to a local git repository, and uses that
# release as its users would. It needs the history back to the first release.
#
#   [OLDEST_GO=/path/to/go1.23/bin/go] scripts/try-release.sh [programs] [manual] [clients] [game] [upgrade]
set -euo pipefail
cd "$(dirname "$0")/.."

readonly FIRST_RELEASE=2fe5690 VERSION=v1.99.0
readonly KCP_GO=github.com/xtaci/kcp-go/v5 PROTOBUF=google.golang.org/protobuf PROMETHEUS=github.com/prometheus/client_golang
root=$(GOWORK=off go list -m)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export CGO_ENABLED=0 GOFLAGS='-trimpath -buildvcs=false -modcacherw'

fail() {
	echo "$*" >&2
	exit 1
}

# quietly shows a command's output only if it fails.
quietly() {
	"$@" >"$work/log" 2>&1 || fail "$(cat "$work/log")"$'\n'"failed: $*"
}

release() {
	git clone --quiet --no-checkout --no-tags . "$work/repository"
	git ls-files -z --cached --others --exclude-standard |
		tar --create --null --ignore-failed-read --files-from - | tar --extract --directory "$work/repository"
	(
		cd "$work/repository"
		git config user.name trial
		git config user.email trial@example.invalid
		git add --all
		git commit --quiet --allow-empty --message "The working tree"
		git tag v1.0.0 "$FIRST_RELEASE"
		quietly scripts/release.sh "$VERSION" "$work/dist" "$(go env GOOS)/$(go env GOARCH)"
	)
}

# From here on, go fetches tickdelta from that repository. It gets a module cache
# of its own, filled from the usual one, which so never holds the trial release.
use_the_release() {
	GOPROXY="file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)"
	export GOPROXY GOMODCACHE="$work/modules" GOPRIVATE="${root%/*}" GOWORK=off
	export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$work/repository.insteadOf" GIT_CONFIG_VALUE_0="https://$root"
}

# public_packages lists the packages below a folder that a game can import.
public_packages() {
	go -C "$1" list -e -find -f '{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}' ./... | grep -v /internal/
}

# add_imports writes a new file into the module in this folder, which imports packages.
add_imports() {
	local files=(*)
	{
		echo 'package main'
		printf 'import _ "%s"\n' "$@"
	} >"imports${#files[@]}.go"
}

new_module() {
	mkdir "$work/$1"
	cd "$work/$1"
	printf 'module %s\n\ngo %s\n' "$1" "$2" >go.mod
	printf 'package main\n\nfunc main() {}\n' >main.go
}

tidy_and_build() {
	quietly "$1" mod tidy
	quietly "$1" build -o /dev/null .
}

oldest_go() { GOROOT='' "${OLDEST_GO:-go}" "$@"; }

# The programs run outside a checkout, from the archive and from go install.
programs() {
	cd "$work"
	tar -xzf dist/"tickdelta-$VERSION"-*.tar.gz
	for program in cmd/tickdelta cmd/bridge; do
		quietly env GOBIN="$work/installed" go install "$root/$program@latest"
	done
	for folder in "tickdelta-$VERSION"-* installed; do
		quietly "$folder/tickdelta" demo --seconds 1
		[[ $("$folder/bridge" --version) == "bridge $VERSION "* ]] || fail "$folder/bridge does not say that it is $VERSION"
	done
}

# Each link of the archive's manual leads to a file of the archive, or to one that the release's tag has.
manual() {
	mkdir "$work/manual"
	cd "$work/manual"
	tar -xzf ../dist/"tickdelta-$VERSION"-*.tar.gz --strip-components 1
	local checked=0 in_repository="https://$root/blob/$VERSION/"
	while IFS=: read -r page link; do
		link=${link#']('}
		case $link in
		"$in_repository"*) quietly git -C "$work/repository" cat-file -e "$VERSION:${link#"$in_repository"}" ;;
		*:*) continue ;;
		*) [[ -e ${page%/*}/$link ]] || fail "$page: $link leads nowhere" ;;
		esac
		checked=$((checked + 1))
	done < <(find . -name '*.md' -exec awk 'FNR == 1 { code = 0 } /^ *```/ { code = !code } !code { print FILENAME ":" $0 }' {} + |
		awk -F: '{ for (rest = $0; match(rest, /\]\([^)#]+/); rest = substr(rest, RSTART + RLENGTH)) print $1 ":" substr(rest, RSTART, RLENGTH) }')
	((checked > 100)) || fail "only $checked links were found"
}

# The npm package and the C library have the release's version and a checksum, and each receives a state.
clients() {
	cd "$work/dist"
	quietly sha256sum --check SHA256SUMS
	local files=(tickdelta-*)
	[[ $(wc -l <SHA256SUMS) -eq ${#files[@]} ]] || fail "a file of the release has no checksum"
	quietly go -C "$work/repository" test ./internal/architecture -run TheClientsHaveTheVersion

	new_module clients 1.23.0
	cp "$work/repository/scripts/testdata/server.go" main.go
	quietly go mod tidy
	quietly go build -o server .

	cp "$work/repository/scripts/testdata/game.mjs" .
	echo '{}' >package.json
	quietly npm install --offline --no-audit "../dist/tickdelta-${VERSION#v}.tgz"
	quietly npm ls "tickdelta@${VERSION#v}"

	tar -xzf "../dist/tickdelta-c-$VERSION.tar.gz"
	cat >CMakeLists.txt <<-END
		cmake_minimum_required(VERSION 3.16)
		project(game C)
		add_subdirectory(tickdelta-c-$VERSION)
		add_executable(game tickdelta-c-$VERSION/examples/tcp.c)
		target_link_libraries(game PRIVATE tickdelta::tickdelta)
	END
	quietly cmake -S . -B build
	quietly cmake --build build --parallel 2

	receives_a_state node game.mjs
	receives_a_state build/game
}

receives_a_state() {
	quietly ./server "$@"
	grep -qx 'stream 1, tick 7: 9 bytes' "$work/log" || fail "$* printed $(cat "$work/log")"
}

# A game on Go 1.23 and older libraries adds the whole root module and keeps its
# versions. It can then add each of the other modules.
game() {
	new_module game 1.23.0
	go mod edit -require "$KCP_GO@v5.6.18" -require "$PROTOBUF@v1.28.1" -require "$PROMETHEUS@v1.11.1"
	add_imports "$KCP_GO" "$PROTOBUF/proto" "$PROMETHEUS/prometheus"
	quietly oldest_go mod tidy
	versions() { go list -m go "$KCP_GO" "$PROTOBUF" "$PROMETHEUS"; }
	before=$(versions)

	mapfile -t packages < <(public_packages "$work/repository")
	add_imports "${packages[@]}"
	tidy_and_build oldest_go
	diff <(echo "$before") <(versions) || fail "adding the root module changed the game's versions"

	for file in $(git -C "$work/repository" ls-files '*/go.mod' ':!cmd' ':!examples'); do
		add_imports "$root/${file%/go.mod}"
		tidy_and_build go
	done
}

# A program that imports every public package of the first release upgrades as the README says.
upgrade() {
	git -C "$work/repository" worktree add --quiet --detach "$work/first" v1.0.0
	mapfile -t packages < <(public_packages "$work/first")
	new_module upgrade 1.26.2
	add_imports "${packages[@]}"
	go mod edit -require "$root@v1.0.0"
	quietly go get .
	quietly go get "$root@latest"
	tidy_and_build go
	if go list -m "$root/..." | grep -v " $VERSION\$"; then
		fail "these modules were not upgraded"
	fi
}

[[ $# -gt 0 ]] || set -- programs manual clients game upgrade
for trial; do
	[[ $trial =~ ^(programs|manual|clients|game|upgrade)$ ]] || fail "usage: $0 [programs] [manual] [clients] [game] [upgrade]"
done
release
use_the_release
for trial; do
	("$trial")
	echo "ok $trial"
done
