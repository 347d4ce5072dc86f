#!/usr/bin/env bash
# Wharf beside perftest, on this host's RDMA devices: two processes, one to a core.
set -euo pipefail
# shellcheck source=test/bench/rounds.sh
source "${0%/*}/rounds.sh"

rows=(
	'verbs-write|1 MiB writes, direct|bytes_per_s|perftest write|wharf --op write --direct|>= 0.8'
	'verbs-read|1 MiB reads, direct|bytes_per_s|perftest read|wharf --op read --direct|>= 0.8'
	'verbs-lent-write|1 MiB writes, lent|bytes_per_s|perftest write|wharf --op write|'
	'verbs-lent-read|1 MiB reads, lent|bytes_per_s|perftest read|wharf --op read|'
	'verbs-lent-send|1 MiB sends, lent|bytes_per_s|perftest read|wharf --op send|'
	'verbs-pinned|1 MiB writes, unregistered|bytes_per_s|perftest write|wharf --op write --unregistered|'
	'verbs-frames|1 MiB writes, in frames|bytes_per_s|perftest write|in_frames --op write|'
)
window=4
port=$((18000 + $$ % 1000))
keys=

usage() {
	cat <<-END
		usage: $0 BUILD_DIR [--rounds N] [--time SECONDS] [--cpus A,B] [ROW...] [-- OPTION...]

		Runs each ROW, or all, from the second active RDMA device to the first, or on the only one.
		VERBS_DEVICES="SERVER CLIENT" chooses others. OPTIONs go to wharf-perf's client. A time is
		rounded up to whole seconds. The rows: ${rows[*]%%|*}
	END
}

active_devices() {
	local state

	for state in /sys/class/infiniband/*/ports/1/state; do
		if grep -qs ACTIVE "$state"; then
			basename "${state%/ports/*}"
		fi
	done
}

# The GID that Wharf prefers: RoCE v2's, of an IPv4 address. InfiniBand needs none.
gid_option() {
	local gid ports=/sys/class/infiniband/$1/ports/1

	for gid in $(grep -ls ':ffff:....:....$' "$ports"/gids/* || true); do
		if grep -qs 'RoCE v2' "$ports/gid_attrs/types/${gid##*/}"; then
			echo "--gid-index=${gid##*/}"
			return
		fi
	done
}

is_listening() {
	[[ -n $(ss --no-header --listening --tcp "sport = $port") ]]
}

# The two meet on loopback. It measures between a margin at each end.
perftest() {
	local common=("ib_$1_bw" --size=1048576 --tx-depth="$window" --cq-mod=1 --CPU-freq
		--duration=$((seconds + 2)) --margin=1 --port="$port" --output=bandwidth)
	local server=("${common[@]}" --ib-dev="${devices[0]}" ${gids[0]:+"${gids[0]}"}
		--source_ip 127.0.0.1)
	local client=("${common[@]}" --ib-dev="${devices[-1]}" ${gids[-1]:+"${gids[-1]}"} 127.0.0.1)

	start_server
	await is_listening
	run_client | tail -n 1 | jq --compact-output '{bytes_per_s: (. * 1048576)}'
	await_server
}

wharf() {
	local common=("$build/app/wharf-perf" --progress inline)
	local server=("${common[@]}" --dev "verbs,name=${devices[0]}$keys" --listen :0 --once)
	local client=("${common[@]}" --dev "verbs,name=${devices[-1]}$keys" --json --test bw --size 1M
		--window "$window" --warm-up 0.5 --time "$seconds" "$@" "${extra[@]}")

	serve -s "$work/server"
	client+=(--connect "$(awk '{ print $NF }' "$work/server")")
	run_client
	await_server
}

in_frames() {
	local keys=,offload=0

	wharf "$@"
}

parse "${rows[*]%%|*}" --rounds 3 --time 2 "$@"
seconds=$(jq -n "$seconds | ceil")
read -ra devices <<<"${VERBS_DEVICES:-$(active_devices | head -n 2 | xargs)}"
((${#devices[@]})) ||
	die 1 "no RDMA device is active: try it in the VM, with ./run vm $0 $build"
gids=("$(gid_option "${devices[0]}")" "$(gid_option "${devices[-1]}")")
begin
run_table "ib_write_bw or ib_read_bw, from ${devices[-1]} to ${devices[0]}" "${rows[@]}"
