#!/usr/bin/env bash
# Wharf beside the bare port: two processes on memif, one to a core.
set -euo pipefail
# shellcheck source=test/bench/rounds.sh
source "${0%/*}/rounds.sh"

rows=(
	'lat|64 B send, half round trip|lat_mean_us|bare ping echo --frame 128|wharf --op send --test lat --size 64|<= 1.5'
	'rate|64 B sends a second|ops_per_s|bare sink source --frame 128|wharf --op send --test bw --size 64|>= 1'
	'write|1 MiB writes|bytes_per_s|bulk|wharf --op write --test bw --size 1M|>= 0.75'
	'send|1 MiB sends|bytes_per_s|bulk|wharf --op send --test bw --size 1M|'
	'read|1 MiB reads|bytes_per_s|bulk|wharf --op read --test bw --size 1M|'
	'raw-lat|raw 64 B, half round trip|lat_mean_us|bare ping echo --frame 128|wharf --op raw --test lat --size 64|'
	'raw-rate|raw 64 B packets a second|ops_per_s|bare sink source --frame 128|wharf --op raw --test bw --size 64|'
	'raw-bulk|raw 1 MiB with checksum|bytes_per_s|bulk|wharf --op raw --checksum --test bw --size 1M|'
	'hop-lat|ring hop, post to receive|lat_mean_us|hop inline|hop lcore|'
	'hop-rate|ring hop, sends a second|ops_per_s|hop inline|hop lcore|'
)
between_hosts=(udp loss share)

usage() {
	cat <<-END
		usage: $0 BUILD_DIR [--rounds N] [--time SECONDS] [--cpus A,B] [ROW...] [-- OPTION...]

		Runs each ROW, or all, for 15 rounds of 0.2 s on CPUs 0 and 1. OPTIONs go to
		wharf-perf's client. The rows: ${rows[*]%%|*} scaling

		The last is a table of its own, on one CPU: regions and tags among few and among many.
		These are between hosts, and need root: ${between_hosts[*]}. See network.sh --help.
	END
}

memif() {
	echo "net_memif0,role=$1,socket=$work/memif,socket-abstract=no"
}

# Streams go from memif's client to its server, as Wharf's do.
bare() {
	local eal=(--no-huge -m 64 --no-shconf --no-pci --no-telemetry --log-level '*:critical')
	local program=$build/test/bench/bare_port
	local server=("$program" "${eal[@]}" --lcores "0@$server_cpu" --vdev "$(memif server)"
		-- "$1" "${@:3}" --time "$seconds")
	local client=("$program" "${eal[@]}" --lcores "0@$client_cpu" --vdev "$(memif client)"
		-- "${@:2}")

	pair -S "$work/memif"
	cat "$work/server"
}

# Both ends walk 1 MiB, as they do when Wharf moves that much.
bulk() {
	bare sink source --frame 1500 --checksum --footprint 1M
}

# An IP MTU of 1486 makes 1500-byte frames.
wharf() {
	local common=("$build/app/wharf-perf" --progress inline)
	local server=("${common[@]}" --dev "ethdev,vdev=[$(memif server)],mtu=1486"
		--listen 198.18.0.1:7400 --once)
	local client=("${common[@]}" --dev "ethdev,vdev=[$(memif client)],mtu=1486,ip=198.18.0.2"
		--connect 198.18.0.1:7400 --json --warm-up 50ms --time "$seconds" "$@" "${extra[@]}")

	pair -s "$work/server"
}

hop() {
	local lcore=()

	[[ $1 == inline ]] || lcore=("$server_cpu")
	timeout --foreground "$patience" taskset -c "$client_cpu" "$build/test/bench/ring_hop" \
		"$seconds" "${lcore[@]}"
}

parse "${rows[*]%%|*} scaling ${between_hosts[*]}" "$@"
begin
run_table "the bare port; for the ring hop it is an inline loop, against an lcore" "${rows[@]}"
if is_chosen scaling; then
	taskset -c "$client_cpu" "$build/test/bench/scaling"
fi

wanted=()
for name in "${between_hosts[@]}"; do
	! is_chosen "$name" || wanted+=("$name")
done
if ((EUID != 0 && ${#chosen[@]} == 0)); then
	echo "Skipped, for want of root: ${wanted[*]}"
elif ((${#wanted[@]})); then
	"${0%/*}/network.sh" "$build" "${options[@]}" "${wanted[@]}" -- "${extra[@]}"
fi
