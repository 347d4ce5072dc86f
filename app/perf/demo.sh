#!/usr/bin/env bash
# Messages and remote memory between two cores, over a pair of DPDK ring ports.
# It needs no root, hugepages or NIC.
set -euo pipefail
export LC_ALL=C

perf=${1:-}
if (($# != 1)) || [[ ! -x $perf ]]; then
	echo "usage: $0 PATH_OF_WHARF_PERF" >&2
	exit 2
fi

damage=loss=1%,dup=1%,reorder=1%,corrupt=1%,seed=1
layout='  %-6s %9s %9s %12s %11s %12s %8s %7s\n'

fail() {
	echo "demo: $*" >&2
	exit 1
}

# Runs one test, leaves its figures in variables, and adds to the totals.
measure() {
	local table count retransmits mismatches

	table=$("$perf" --time 0.15 "$@") || fail "this failed: $perf $*"
	read -r _ count ops_per_s mb_per_s _ p50 p99 _ _ retransmits mismatches <<<"${table##*$'\n'}"
	((count > 0)) || fail "this moved nothing: $perf $*"
	operations=$((operations + count))
	resent=$((resent + retransmits))
	errors=$((errors + mismatches))
}

# section TITLE OPTION...
section() {
	local op latency rate

	printf '\n%s\n' "$1"
	for op in send write read; do
		operations=0 resent=0 errors=0
		measure --op "$op" --test lat --size 64 "${@:2}"
		latency=("$p50" "$p99")
		measure --op "$op" --test bw --size 64 "${@:2}"
		rate=$ops_per_s
		measure --op "$op" --test bw --size 1M "${@:2}"
		# shellcheck disable=SC2059 # The heading has the same layout.
		printf "$layout" "$op" "${latency[@]}" "$rate" "$mb_per_s" "$operations" "$resent" "$errors"
		[[ $* != *--impair* ]] || ((resent > 0)) || fail "the lossy link lost nothing"
	done
}

echo "Wharf between two cores, over DPDK ring ports, with a CRC32C on every packet."
echo "Latency is half a round trip for a send, and post to completion for a write or a read."
echo
# shellcheck disable=SC2059
printf "$layout" '' '64 B' '64 B' '64 B' '1 MiB' '' packets '' \
	'' 'p50 us' 'p99 us' ops/s MB/s operations resent errors

section "At full speed, each core polling its own loop" --progress inline
section "Checking every byte, the order, and that each arrives once" --progress inline --verify
section "The same on a lossy link: 1% each lost, repeated, reordered and corrupted" \
	--progress inline --verify --impair "$damage"
shared=
(($(nproc) >= 4)) || shared=" (slower here: four threads share $(nproc) cores)"
section "Checked, with the loops on poll-mode lcores$shared" --progress lcore --verify

printf '\nEvery byte that was checked was right. For more: %s --help\n' "$perf"
