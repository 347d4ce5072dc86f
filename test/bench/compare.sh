#!/usr/bin/env bash
# Wharf beside UCX, libfabric and the bare port, with tagged messages. Each row's samples go in a
# file of their own, and report.sh makes the tables and plots from those.
set -euo pipefail
here=${0%/*}
# shellcheck source=test/bench/rounds.sh
source "$here/rounds.sh"
# shellcheck source=test/bench/hosts.sh
source "$here/hosts.sh"
# shellcheck source=test/bench/memif.sh
source "$here/memif.sh"
# shellcheck source=test/bench/rivals.sh
source "$here/rivals.sh"
# shellcheck source=test/bench/session.sh
source "$here/session.sh"

tcp='UCX tcp;libfabric tcp'
nagle='UCX tcp, Nagle;libfabric tcp, Nagle'
one_copy='UCX sm;libfabric shm'
two_copies='UCX sm, two copies;libfabric shm, two copies'
# name | title | what is measured | target for Wharf / the best other | the others | Wharf's memory
# | its device's keys. A name begins with its link.
target_rows=(
	"udp-lat|64 B latency|lat|<= 0.9|$tcp;libfabric rxd"
	"udp-rate|64 B rate|rate|>= 50|$nagle;libfabric rxd"
	"udp-nodelay|64 B rate, TCP without Nagle|rate||$tcp"
	"udp-stream|1 MiB stream|stream|>= 1.1|$tcp;libfabric rxd"
	"shm-lat|64 B latency|lat|<= 1|$one_copy;libfabric sm2"
	"shm-rate|64 B rate|rate|>= 2|$one_copy;UCX sm, deep;libfabric sm2"
	"shm-shallow|64 B rate, UCX's default queue|rate||UCX sm"
	"shm-stream|1 MiB stream|stream|>= 1.1|$one_copy;UCX sm, two copies"
	"shm-allocated|1 MiB stream, own allocator|stream|>= 1.1|$one_copy;UCX sm, two copies;UCX sm, allocated|shared"
	"shm-copied|1 MiB stream, two copies|stream||$two_copies|private|,offload=0"
	'memif-lat|64 B latency|lat|<= 1.25|bare port'
	'memif-rate|64 B rate|rate|>= 1.5|bare port'
	'memif-stream|1 MiB stream|stream|>= 0.85|bare port'
)
declare -A swept=(
	[udp-lat]=$tcp [udp-bw]="$tcp;$nagle" [memif-lat]='' [memif-bw]=''
	[shm-lat]="$one_copy;UCX sm, two copies" [shm-bw]="UCX sm, deep;libfabric shm;UCX sm, two copies"
)
names="${target_rows[*]%%|*} sweep-udp sweep-shm sweep-memif peers-udp peers-shm loops-udp loops-shm"
names+=" loops-ring report"

declare -A keys=([lat]=lat_mean_us [rate]=ops_per_s [stream]=bytes_per_s)
eager_bytes=32768
piped_bytes=16384
one_copy_bytes=131072
# `max_one_packet` does not allow for a tag, or for the acknowledgement that a reply carries.
header_bytes=64
nagle_bytes_most=16384
sweep_seconds=0.01
crowds=(1 100 10000)
results=${RESULTS:-$here/../../docs/bench}

usage() {
	cat <<-END
		usage: $0 BUILD_DIR [--rounds N] [--time SECONDS] [--cpus A,B] [ROW...] [-- OPTION...]

		Runs each ROW, or all, for 21 rounds of 0.05 s on CPUs 0 and 1. Sweeps and peers take a quarter
		of the rounds. OPTIONs go to wharf-perf's client. The word before a hyphen chooses all that have it.
		The rows: $names

		Each replaces its own data in docs/bench, and the tables and plots there are made again.
		"report" does only that. RESULTS=FOLDER writes there instead.
		RIVALS=FOLDER takes UCX and libfabric from FOLDER/lib, and RIVALS= takes the system's.
	END
}

core_gap() {
	"$build/test/bench/core_gap" "$server_cpu" "$client_cpu"
}

# sample WHO COMMAND...
# Adds the command's lines of JSON to the row's, with the state of the cores on either side.
sample() {
	local before=$gap line

	"${@:2}" >"$work/run"
	gap=$(core_gap)
	while read -r line; do
		echo "{\"by\":\"$1\",\"gaps\":[$before,$gap],${line#\{}"
	done <"$work/run" >>"$work/samples"
}

# save NAME KIND KEY TITLE [TARGET [THRESHOLDS]]
save() {
	jq --slurp --compact-output -L "$here" --arg name "$1" --arg kind "$2" --arg key "$3" \
		--arg title "$4" --arg target "${5:-}" --argjson thresholds "${6:-null}" \
		--arg link "$link" --arg seconds "$seconds" --arg setup "$setup" --arg day "$(date +%F)" \
		'include "samples"; $ARGS.named, series($key)' "$work/samples" >"$work/row"
	mv "$work/row" "$results/data/$1.jsonl"
	rm "$work/samples"
	measured+=("$1")
}

# other NAME lat|rate|stream
other() {
	case $1-$2 in
	bare*-lat) bare ping echo --frame 128 ;;
	bare*-rate) bare sink source --frame 128 ;;
	bare*-stream) bare_bulk ;;
	*) rival "$1" "$client_host" "$test" "$bytes" ;;
	esac
}

# Wharf's place in the order moves on in each round, so that it is next to each of the others.
run_target() {
	local name title measure target list memory device_keys others test=bw bytes=64 round place

	IFS='|' read -r name title measure target list memory device_keys <<<"$1"
	IFS=';' read -ra others <<<"$list"
	[[ $measure != lat ]] || test=lat
	[[ $measure != stream ]] || bytes=1048576
	use_link "${name%%-*}" "$device_keys"
	session_open
	gap=$(core_gap)
	for ((round = 0; round < rounds; round++)); do
		for place in "${!others[@]}"; do
			sample "${others[place]}" other "${others[place]}" "$measure"
			((place != round % ${#others[@]})) ||
				sample Wharf session_run "$test" "${memory:-private}" "$bytes" "$bytes"
		done
	done
	session_close
	save "$name" target "${keys[$measure]}" "$title" "$target"
}

# Each threshold has a name, and a size on either side of it.
thresholds() {
	local device=$server_device

	[[ $link != udp ]] || device+=,iface=eth0
	[[ $link != memif ]] || device+=,ip=198.18.0.1
	"${at_server[@]}" "$build/app/wharf" info --json --dev "$device" |
		jq --compact-output --argjson eager "$eager_bytes" --argjson header "$header_bytes" \
			--arg link "$link" --argjson piped "$piped_bytes" --argjson one_copy "$one_copy_bytes" '
		.devices[0] | (if $link == "shm" then $piped - $header else .max_one_packet end) as $whole
		| {"one packet": [$whole - $header, $whole + $header],
			eager: [$eager, $eager + 1]}
		+ if $link == "shm" then {"one copy": [$one_copy - 1, $one_copy]} else {pull: [8 * $eager, 8 * $eager + 1]} end'
}

# wharf_sweep lat|bw MEMORY SIZE...
wharf_sweep() {
	local first=$3 last=$3 size

	for size in "${@:4}" 0; do
		if ((size != 2 * last)); then
			session_run "$1" "$2" "$first" "$last"
			first=$size
		fi
		last=$size
	done
}

run_sweep() {
	local seconds=$sweep_seconds edges sizes small=() size test others name round
	local -A key=([lat]=lat_mean_us [bw]=bytes_per_s) title=([lat]=latency [bw]=stream)

	use_link "$1"
	edges=$(thresholds)
	mapfile -t sizes < <(jq '[.[][], pow(2; range(27))] | unique[]' <<<"$edges")
	for size in "${sizes[@]}"; do
		((size > nagle_bytes_most)) || small+=("$size")
	done
	session_open
	gap=$(core_gap)
	for test in lat bw; do
		IFS=';' read -ra others <<<"${swept[$link-$test]}"
		for ((round = 0; round < few_rounds; round++)); do
			sample Wharf wharf_sweep "$test" private "${sizes[@]}"
			[[ $link != shm ]] || sample 'Wharf allocated' wharf_sweep "$test" shared "${sizes[@]}"
			for name in "${others[@]}"; do
				if [[ $name == *Nagle ]]; then
					sample "$name" rival "$name" "$client_host" "$test" "${small[@]}"
				else
					sample "$name" rival "$name" "$client_host" "$test" "${sizes[@]}"
				fi
			done
		done
		save "sweep-$link-$test" sweep "${key[$test]}" "${title[$test]}" '' "$edges"
	done
	session_close
}

run_peers() {
	local program=$build/test/bench/many_peers patience=$((patience + 2 * rounds)) count server client

	use_link "$1"
	# Short of descriptors, shm=auto would turn to the network.
	server_device=$1 client_device=$1
	for count in "${crowds[@]}"; do
		server=("${at_server[@]}" "$program" serve "$server_device" "$address")
		client=("${at_client[@]}" "$program" call "$client_device" "$address" "$count"
			"$few_rounds" "$seconds")
		serve -s "$work/server"
		run_client >>"$work/samples"
		stop_server
	done
	save "peers-$link" peers lat_mean_us '64 B latency'
}

run_loops() {
	local host=(ip netns exec server)

	link=$1
	[[ $link != ring ]] || host=()
	timeout --foreground $((patience + rounds)) "${host[@]}" "$build/test/bench/two_loops" \
		"$link" "$rounds" "$seconds" "$server_cpu" "$client_cpu" >"$work/samples" ||
		die 1 "two loops failed on $link"
	save "loops-$link" loops ops_per_s '64 B rate, two loops' '>= 1.8'
}

prepare_hosts() {
	local host

	begin_on_two_hosts "$@"
	# What a rival that fails leaves here goes with the hosts.
	mount -t tmpfs rivals /dev/shm
	ip -netns server link set lo up
	for host in server client; do
		# libfabric would choose a link-local address, which is not usable for a second or two.
		[[ ! -d /proc/sys/net/ipv6 ]] || on "$host" sysctl -q net.ipv6.conf.eth0.disable_ipv6=1
		until [[ $(ip -netns "$host" link show eth0) == *'state UP'* ]]; do
			sleep 0.02
		done
	done
}

describe_setup() {
	local cpu

	cpu=$(awk -F'\t*: ' '/^cpu family/ { family = $2 } /^model\t/ { model = $2 }
		/^model name/ { print $2 " (family " family ", model " model ")"; exit }' /proc/cpuinfo)
	setup="${cpu:-$(uname -m)}, $(nproc) CPUs, Linux $(uname -r | cut -d. -f1,2)"
	setup+=", DPDK $(pkg-config --modversion libdpdk)"
	[[ ! -v RIVALS ]] || setup+=", UCX $(rival_version ucx), libfabric $(rival_version fabric)"
	((${#extra[@]} == 0)) || setup+=", wharf-perf ${extra[*]}"
}

if [[ ${1:-} == --rows ]]; then
	echo "$names"
	exit
fi
parse "$names" --rounds 21 --time 0.05 "$@"
few_rounds=$(((rounds + 3) / 4))
type gnuplot &>/dev/null || die 1 "gnuplot is missing: apt-get install gnuplot-nox"
[[ ${chosen[*]} != report ]] || exec "$here/report.sh" "$results"

wanted=() skipped=() measured=()
if ((EUID == 0)); then
	enter=(unshare --mount --net)
else
	enter=(unshare --map-root-user --mount --net)
fi
"${enter[@]}" mount -t tmpfs hosts /run 2>/dev/null || enter=()
for name in ${names% report}; do
	if ! is_chosen "$name"; then
		continue
	elif ((${#enter[@]})) || [[ $name == *memif* || $name == *ring ]]; then
		wanted+=("$name")
	else
		skipped+=("$name")
	fi
done
((${#skipped[@]} == 0)) || echo "Skipped, for want of root or of user namespaces: ${skipped[*]}"
((${#wanted[@]})) || exit 1
if ((${#enter[@]})); then
	find_rivals
	((EUID == 0)) || exec unshare --map-root-user "$0" "$@"
	prepare_hosts "$@"
else
	begin
fi
mkdir -p "$work/rival" "$results/data"
describe_setup
echo "On $setup."

for name in "${wanted[@]}"; do
	echo "Measuring $name"
	case $name in
	sweep-* | peers-* | loops-*) "run_${name%-*}" "${name#*-}" ;;
	*) run_target "$(printf '%s\n' "${target_rows[@]}" | grep "^$name|")" ;;
	esac
done
"$here/report.sh" "$results" "${measured[@]}"
