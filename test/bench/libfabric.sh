#!/usr/bin/env bash
# The libfabric provider: beside Wharf's own API, and under Open MPI beside libfabric's providers.
set -euo pipefail
# shellcheck source=test/bench/rounds.sh
source "${0%/*}/rounds.sh"
# shellcheck source=test/bench/hosts.sh
source "${0%/*}/hosts.sh"
# shellcheck source=test/bench/memif.sh
source "${0%/*}/memif.sh"
# shellcheck source=test/mpi/launch.sh
source "${0%/*}/../mpi/launch.sh"

latency='--op send --test lat --size 64'
native_rows=(
	"libfabric-udp|64 B half trip, udp on veth|lat_mean_us|wharf $latency|pingpong_on_udp|<= 1.1"
	"libfabric-memif|64 B half trip, memif|lat_mean_us|wharf_on_memif $latency|pingpong_on_memif|<= 1.1"
)
mpi_rows=(
	'libfabric-rxd-lat|64 B half trip, rxd|lat_mean_us|netpipe rxd 64|netpipe wharf 64|<= 1'
	'libfabric-rxd-bulk|1 MiB, rxd|bytes_per_s|netpipe rxd 1048576|netpipe wharf 1048576|>= 1'
	'libfabric-tcp-lat|64 B half trip, tcp|lat_mean_us|netpipe tcp 64|netpipe wharf 64|<= 1'
	'libfabric-tcp-bulk|1 MiB, tcp|bytes_per_s|netpipe tcp 1048576|netpipe wharf 1048576|>= 1'
)
names="${native_rows[*]%%|*} ${mpi_rows[*]%%|*}"

declare -A providers=([wharf]=wharf [rxd]='udp;ofi_rxd' [tcp]=tcp)
# rxd's usual window overflows its socket. Where rxm carries tcp, this spares it a rendezvous.
export FI_OFI_RXD_MAX_UNACKED=${FI_OFI_RXD_MAX_UNACKED:-64}
export FI_OFI_RXM_EAGER_LIMIT=${FI_OFI_RXM_EAGER_LIMIT:-2097152}

usage() {
	cat <<-END
		usage: $0 BUILD_DIR [--rounds N] [--time SECONDS] [--cpus A,B] [ROW...] [-- OPTION...]

		Runs each ROW, or all, for 7 rounds of about 0.4 s on CPUs 0 and 1. It needs root.
		OPTIONs go to wharf-perf's client. LIBFABRIC=FOLDER takes libfabric.so.1 from there.
		The rows: $names
		The words before a hyphen choose all that have them.
	END
}

# These programs take a count and not a time, so this guesses one from a round trip's microseconds.
trips() {
	jq -n "$seconds * 1e6 / $1 | ceil"
}

is_listening() {
	[[ -n $(on server ss --no-header --listening --tcp) ]]
}

# pingpong SERVER_DEVICE CLIENT_DEVICE MICROSECONDS
# Its column of MB/s has more digits than its column of times. It has no warm-up, so a short run
# shows the channel's opening.
pingpong() {
	local command=(fi_pingpong -p wharf -e rdm -S 64 -I "$(trips "$3")")
	local server=(ip netns exec server env "${library[@]}" FI_WHARF_DEV="$1" "${command[@]}")
	local client=(ip netns exec client env "${library[@]}" FI_WHARF_DEV="$2" "${command[@]}"
		"$server_ip")

	start_server
	await is_listening
	run_client | awk 'NR == 2 { print "{\"lat_mean_us\": " 64 / $6 "}" }'
	await_server
}

pingpong_on_udp() {
	pingpong udp,iface=eth0 udp,iface=eth0 12
}

pingpong_on_memif() {
	pingpong "$(memif_device server),ip=198.18.0.1" "$(memif_device client),ip=198.18.0.2" 1
}

# netpipe PROVIDER BYTES
# It reports the best of three trials, in units of 2^20 bits a second.
netpipe() {
	local provider=${providers[$1]} mpirun repeats

	repeats=$(trips $((3 * (15 + $2 / 150))))
	launcher "$provider" server,client
	# shellcheck disable=SC2016
	timeout --foreground "$patience" "${mpirun[@]}" --mca btl self --mca osc pt2pt \
		sh -c 'exec taskset -c "$((OMPI_COMM_WORLD_RANK ? '"$client_cpu : $server_cpu"'))" "$@"' \
		rank env "${library[@]}" FI_PROVIDER="$provider" \
		NPopenmpi -l "$2" -u "$2" -p 0 -n "$repeats" -o "$work/netpipe" \
		</dev/null &>"$work/errors" || die 1 "NetPIPE failed on $provider: $(<"$work/errors")"
	jq --slurp --compact-output '(.[1] * 131072) as $rate
		| {bytes_per_s: $rate, lat_mean_us: (.[0] / $rate * 1e6)}' "$work/netpipe"
}

parse "$names" --rounds 7 --time 0.4 "$@"
[[ -f $build/lib/ofi/libwharf-fi.so ]] || die 2 "that build has no provider: install libfabric-dev"
[[ -z ${LIBFABRIC:-} || -f $LIBFABRIC/libfabric.so.1 ]] || die 2 "$LIBFABRIC has no libfabric.so.1"
library=(FI_PROVIDER_PATH="$(readlink -f "$build/lib/ofi")" ${LIBFABRIC:+"LD_LIBRARY_PATH=$LIBFABRIC"})
begin_on_two_hosts "$@"
# A rank reaches its launcher by loopback.
ip -netns server link set lo up
ip -netns client link set lo up
# Open MPI gives rank 1 a provider's second address, which for the peers would be loopback's.
ip -netns client address add 198.18.0.21/24 dev eth0

env "${library[@]}" fi_info --version | sed -n 's/^libfabric: /On libfabric /p'
run_table "wharf-perf on an inline loop, against fi_pingpong on the provider" "${native_rows[@]}"
run_table "another provider, under NetPIPE on Open MPI over veth" "${mpi_rows[@]}"
