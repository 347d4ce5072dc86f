#!/usr/bin/env bash
# Wharf beside the bare port: two processes on memif, one to a core. A machine's
# speed drifts, and a virtual one's cores move apart and together. So each run of
# Wharf is between two of the baseline, and counts only if those two agree.
set -euo pipefail

# A row: name | title | JSON key | baseline | candidate | target for candidate / baseline.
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

usage() {
	cat <<-END
		usage: $0 BUILD_DIR [--rounds N] [--time SECONDS] [--cpus A,B] [ROW...] [-- OPTION...]

		Runs each ROW, or all, for 15 rounds of 0.2 s on CPUs 0 and 1. OPTIONs go to
		wharf-perf's client. The rows: ${rows[*]%%|*} scaling

		The last is a table of its own, on one CPU: regions and tags among few and among many.
	END
}

die() {
	echo "bench.sh: $2" >&2
	exit "$1"
}

parse() {
	rounds=15 seconds=0.2 cpus=0,1 chosen=() extra=() build=
	while (($#)); do
		case $1 in
		--rounds | --time | --cpus) (($# > 1)) || die 2 "$1 needs a value" ;;&
		--rounds) rounds=$2 && shift ;;
		--time) seconds=$2 && shift ;;
		--cpus) cpus=$2 && shift ;;
		-h | --help) usage && exit ;;
		--) extra=("${@:2}") && break ;;
		*)
			if [[ -z $build ]]; then
				build=$1
			else
				[[ " ${rows[*]%%|*} scaling " == *" $1 "* ]] || die 2 "no row or option '$1': see --help"
				chosen+=("$1")
			fi
			;;
		esac
		shift
	done
	[[ -x $build/test/bench/bare_port ]] || die 2 "give a build directory that has the tests built"
	[[ $rounds =~ ^[1-9][0-9]*$ ]] || die 2 "--rounds takes a number from 1"
	[[ $seconds =~ ^[0-9]+(\.[0-9]+)?$ ]] || die 2 "--time takes seconds, such as 0.5"
	[[ $cpus =~ ^[0-9]+,[0-9]+$ ]] || die 2 "--cpus takes two CPUs, such as 2,3"
	server_cpu=${cpus%,*} client_cpu=${cpus#*,} patience=$((${seconds%.*} + 30))
}

memif() {
	echo "net_memif0,role=$1,socket=$work/memif,socket-abstract=no"
}

# Runs the commands in the arrays `server` and `client`. The server is ready once
# `test "$@"` holds.
pair() {
	rm -f "$work/memif" "$work/server"
	timeout "$patience" taskset -c "$server_cpu" "${server[@]}" >"$work/server" &
	server_pid=$!
	until test "$@"; do
		kill -0 "$server_pid" 2>/dev/null || die 1 "the server did not start: ${server[*]}"
		sleep 0.02
	done
	timeout --foreground "$patience" taskset -c "$client_cpu" "${client[@]}" ||
		die 1 "the client failed: ${client[*]}"
	wait "$server_pid" || die 1 "the server failed: ${server[*]}"
	server_pid=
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

# Reads JSON from the baseline and the candidate in turn, and prints a line of cells.
# If the baseline has two speeds, each gets a line.
summarise() {
	jq --slurp --raw-output --arg key "$1" --arg target "$2" '
		def median: sort | (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2;
		def spread: median, min, max;
		{lat_mean_us: [1, "us"], ops_per_s: [1e6, "M/s"], bytes_per_s: [1e9, "GB/s"]}[$key]
			as [$scale, $unit]
		| ($target | split(" ")) as [$sense, $bound]
		| map(.[$key] / $scale)
		| [range(1; length; 2) as $i | [.[$i - 1], .[$i + 1]] as $sides
		   | select(($sides | max) < 1.25 * ($sides | min))
		   | [($sides | add / 2), .[$i]]]
		| select(length > 0)
		| (map(.[0]) | if max > 1.7 * min then min * max | sqrt else 0 end) as $divide
		| group_by(.[0] > $divide)[]
		| map(.[1] / .[0]) as $ratios
		| [$unit, length, (map(.[0]) | spread), (map(.[1]) | spread), ($ratios | spread),
		   if $target == "" then empty
		   elif (($ratios | median) - ($bound | tonumber)) * {"<=": -1, ">=": 1}[$sense] >= 0
		   then "\($target): met" else "\($target): MISSED" end]
		| @tsv'
}

is_chosen() {
	[[ ${#chosen[@]} == 0 || " ${chosen[*]} " == *" $1 "* ]]
}

run_row() {
	local name title key baseline candidate target round cells

	IFS='|' read -r name title key baseline candidate target <<<"$1"
	is_chosen "$name" || return 0
	{
		$baseline
		for ((round = 0; round < rounds; round++)); do
			$candidate
			$baseline
		done
	} >"$work/rounds"
	summarise "$key" "$target" <"$work/rounds" >"$work/lines"
	[[ -s $work/lines ]] || echo "$title: the baseline never held still: give more --rounds"
	while IFS=$'\t' read -r -a cells; do
		printf '%-27s %-4s %6d' "$title" "${cells[@]:0:2}"
		printf ' %7.3f (%6.3f-%6.3f)' "${cells[@]:2:6}"
		printf ' %5.2f (%4.2f-%4.2f)  %s\n' "${cells[@]:8}"
	done <"$work/lines"
}

export LC_ALL=C
parse "$@"
work=$(mktemp -d)
server_pid=
trap '[[ -z $server_pid ]] || kill "$server_pid" 2>/dev/null; rm -rf "$work"' EXIT

if [[ ${chosen[*]} != scaling ]]; then
	echo "Median (least-most) of the steady ones of $rounds rounds of $seconds s, on CPUs $cpus."
	echo "The baseline is the bare port; for the ring hop it is an inline loop, against an lcore."
	printf '\n%-32s %6s %23s %23s %17s  %s\n' '' rounds baseline Wharf ratio target
	for row in "${rows[@]}"; do
		run_row "$row"
	done
	echo
fi
if is_chosen scaling; then
	taskset -c "$client_cpu" "$build/test/bench/scaling"
fi
