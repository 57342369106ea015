#!/bin/sh
# Measures the tables of docs/reference/benchmarks.md, and rewrites them and the chart in place.
#
#   TICKDELTA_DATA=/path/to/data scripts/benchmarks.sh [wire] [codecs] [replay]
set -eu

data=$(cd "${TICKDELTA_DATA:?must name the folder of recordings}" && pwd)
traces=$data/traces
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
go build -o "$work/tickdelta" ./cmd/tickdelta

snapshots=$(tail -n +2 "$traces/reference.csv" | cut -d, -f1)
messages='msgs-channeld-inputs msgs-ddnet msgs-goworld msgs-q3 bzflag-tcp-down stk-race8-udp dirty-ddnet-crowd
	teeworlds-udp-down minetest-udp-down'

# on NAMES ARGUMENT... runs tickdelta on the named traces.
on() {
	names=$1
	shift
	for name in $names; do
		set -- "$@" "$traces/$name.trace.zst"
	done
	"$work/tickdelta" "$@"
}

# The titles are Markdown, so their backquotes are meant.
# shellcheck disable=SC2016
wire() {
	on "$messages" compare --json --length 20s >"$work/messages"
	on "$snapshots" compare --json --length 20s --state >"$work/reliable"
	on "$snapshots" compare --json --length 20s --state --transport enet --lane unreliable >"$work/unreliable"
	go run ./cmd/internal/figures bridge "$data"/games/*.pcap* \
		"$traces/teeworlds-udp-down.trace.zst,$traces/teeworlds-udp-up.trace.zst" \
		"$traces/minetest-udp-down.trace.zst,$traces/minetest-udp-up.trace.zst" >"$work/bridge"
	go run ./cmd/internal/figures docs/reference/chart.svg \
		'Messages on KCP, through `netconn`' netconn "$work/messages" \
		'Snapshots on KCP, through `Publish` with `Chained`' 'Publish, chained' "$work/reliable" \
		'Snapshots as ENet datagrams, through `Publish`' Publish "$work/unreliable" \
		'Unmodified games, through the bridge' bridge "$work/bridge"
}

codecs() { on "$snapshots" bench --markdown; }

# The runs mostly sleep, so they go side by side.
replay() {
	runs='' failed=0 row=10
	for name in q3-ctf-ojfc09 tw-ddnet-crowd; do
		for transport in kcp kcp2k enet quic udp kcp-reliable tcp; do
			loss=0.05 row=$((row + 1))
			[ $transport != tcp ] || loss=0
			"$work/tickdelta" replay "$traces/$name.trace.zst" --transport $transport \
				--loss $loss --rtt 100ms --json >"$work/$row.json" &
			runs="$runs $!"
			sleep 1
		done
	done
	for run in $runs; do
		wait "$run" || failed=1
	done
	[ $failed = 0 ]
	echo '| trace | transport | installed | message B | wire B | age p50 ms | age p99 ms | p99 of each half |'
	echo '|---|---|--:|--:|--:|--:|--:|--:|'
	cat "$work"/*.json | tr -d '{}"' | awk -F '[,:]' '{
		for (i = 1; i < NF; i += 2) v[$i] = $(i + 1)
		n = v["published"]
		printf "| %s | %s | %.1f%% | %.0f | %.0f | %.0f | %.0f | %.0f / %.0f |\n", v["trace"], v["transport"],
			100 * v["installed"] / n, v["message_bytes"] / n, v["wire_bytes"] / n,
			v["age_p50_ms"], v["age_p99_ms"], v["age_p99_first_half_ms"], v["age_p99_second_half_ms"]
	}'
}

[ $# -gt 0 ] || set -- wire codecs replay
for section; do
	case $section in
	wire | codecs | replay) "$section" >"$work/table" ;;
	*) echo "usage: $0 [wire] [codecs] [replay]" >&2 && exit 2 ;;
	esac
	awk -v section="$section" -v table="$work/table" '
		$0 == "<!-- end " section " -->" { inside = 0 }
		!inside
		$0 == "<!-- begin " section " -->" { inside = 1; print ""; while ((getline line <table) > 0) print line; print "" }
	' docs/reference/benchmarks.md >"$work/page"
	cat "$work/page" >docs/reference/benchmarks.md
done
