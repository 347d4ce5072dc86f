#!/usr/bin/env bash
# Chooses among the benchmarks, and has those of other operations and of protection, on memif.
set -euo pipefail
# shellcheck source=test/bench/rounds.sh
source "${0%/*}/rounds.sh"
# shellcheck source=test/bench/memif.sh
source "${0%/*}/memif.sh"

rows=(
	'write|1 MiB writes|bytes_per_s|bare_bulk|wharf_on_memif --op write --test bw --size 1M|>= 0.75'
	'read|1 MiB reads|bytes_per_s|bare_bulk|wharf_on_memif --op read --test bw --size 1M|'
	'raw-lat|raw 64 B, half round trip|lat_mean_us|bare ping echo --frame 128|wharf_on_memif --op raw --test lat --size 64|'
	'raw-rate|raw 64 B packets a second|ops_per_s|bare sink source --frame 128|wharf_on_memif --op raw --test bw --size 64|'
	'raw-bulk|raw 1 MiB with checksum|bytes_per_s|bare_bulk|wharf_on_memif --op raw --checksum --test bw --size 1M|'
	'hop-lat|ring hop, post to receive|lat_mean_us|hop inline|hop lcore|'
	'hop-rate|ring hop, sends a second|ops_per_s|hop inline|hop lcore|'
)
latency='--op send --test lat --size 64'
sends='--op send --test bw --size 64'
writes='--op write --test bw --size 1M'
secure_rows=(
	"secure-write|encrypted 1 MiB, on lesser|bytes_per_s|lesser|protected encrypted $writes|>= 0.7"
	"secure-cipher|encrypted 1 MiB, on cipher|bytes_per_s|cipher|protected encrypted $writes|"
	"secure-plain|encrypted 1 MiB writes|bytes_per_s|wharf_on_memif $writes|protected encrypted $writes|"
	"secure-lat|encrypted 64 B, half trip|lat_mean_us|wharf_on_memif $latency|protected encrypted $latency|"
	"secure-rate|encrypted 64 B a second|ops_per_s|wharf_on_memif $sends|protected encrypted $sends|"
	"secure-signed-write|signed 1 MiB writes|bytes_per_s|wharf_on_memif $writes|protected signed $writes|"
	"secure-signed-lat|signed 64 B, half trip|lat_mean_us|wharf_on_memif $latency|protected signed $latency|"
	"secure-signed-rate|signed 64 B a second|ops_per_s|wharf_on_memif $sends|protected signed $sends|"
)
between_hosts=(socket loss share)
read -ra compared < <("${0%/*}/compare.sh" --rows)

usage() {
	cat <<-END
		usage: $0 BUILD_DIR [--rounds N] [--time SECONDS] [--cpus A,B] [ROW...] [-- OPTION...]

		With no ROW it compares Wharf with UCX, libfabric and the bare port, in about five minutes, and
		writes docs/bench. OPTIONs go to wharf-perf's client. The word before a hyphen chooses all
		the rows that have it, and "all" chooses everything.

		That comparison (compare.sh --help): ${compared[*]}
		Other operations on memif, for 15 rounds of 0.2 s: ${rows[*]%%|*}
		Signed and encrypted, likewise: ${secure_rows[*]%%|*}
		Regions and tags, among few and among many: scaling
		Beside perftest, on an RDMA device (verbs.sh --help): verbs

		These need root.
		Beside a bare socket, under loss and beside TCP (network.sh --help): network, or ${between_hosts[*]}
		Remote queues beside Redis (queues.sh --help): queues
		The provider, alone and under MPI (libfabric.sh --help): libfabric, or mpi
	END
}

# protected POLICY OPTION...
protected() {
	local protection=(--key "$work/key" --policy "$1")

	[[ -f $work/key ]] || "$build/app/wharf" keygen "$work/key"
	wharf_on_memif "${@:2}"
}

cipher() {
	timeout --foreground "$patience" taskset -c "$client_cpu" "$build/test/bench/bare_cipher" \
		$((mtu - 28)) "$seconds"
}

# Encrypted writes can outrun neither plain ones nor the cipher.
lesser() {
	wharf_on_memif --op write --test bw --size 1M >"$work/both"
	cipher >>"$work/both"
	jq --slurp --compact-output 'min_by(.bytes_per_s)' "$work/both"
}

hop() {
	local lcore=()

	[[ $1 == inline ]] || lcore=("$server_cpu")
	timeout --foreground "$patience" taskset -c "$client_cpu" "$build/test/bench/ring_hop" \
		"$seconds" "${lcore[@]}"
}

# Fills the array `wanted`.
pick() {
	local name

	wanted=()
	for name; do
		! is_chosen "$name" || wanted+=("$name")
	done
}

parse "${compared[*]} ${rows[*]%%|*} ${secure_rows[*]%%|*} scaling verbs queues libfabric mpi network \
${between_hosts[*]} all" "$@"
((${#chosen[@]})) || chosen=("${compared[@]}")
[[ " ${chosen[*]} " != *" network "* ]] || chosen+=("${between_hosts[@]}")
[[ " ${chosen[*]} " != *" all "* ]] || chosen=()

pick "${compared[@]}"
if ((${#wanted[@]})); then
	"${0%/*}/compare.sh" "$build" "${options[@]}" "${wanted[@]}" -- "${extra[@]}"
fi
begin
run_table "the bare port; for the ring hop it is an inline loop, against an lcore" "${rows[@]}"
run_table "Wharf's plain channel; or the cipher alone, counting each datagram but for its
header and tag, where Wharf counts only payload; or the lesser of the two" "${secure_rows[@]}"
if is_chosen scaling; then
	taskset -c "$client_cpu" "$build/test/bench/scaling"
fi
if ((${#chosen[@]} == 0)) && [[ ! -d /sys/class/infiniband ]]; then
	echo "Skipped, for want of an RDMA device: verbs. Try ./run vm ${0%/*}/verbs.sh $build"
elif is_chosen verbs; then
	"${0%/*}/verbs.sh" "$build" "${options[@]}" -- "${extra[@]}"
fi

pick "${between_hosts[@]}"
if ((EUID != 0 && ${#chosen[@]} == 0)); then
	echo "Skipped, for want of root: ${wanted[*]} queues libfabric"
	exit
fi
if ((${#wanted[@]})); then
	"${0%/*}/network.sh" "$build" "${options[@]}" "${wanted[@]}" -- "${extra[@]}"
fi
if is_chosen queues; then
	"${0%/*}/queues.sh" "$build" "${options[@]}"
fi
if is_chosen libfabric || is_chosen mpi; then
	"${0%/*}/libfabric.sh" "$build" "${options[@]}" -- "${extra[@]}"
fi
