# shellcheck shell=bash
# What the benchmarks share. A machine's speed drifts, and a virtual one's
# cores move apart and together. So each run of a candidate is between two of its
# baseline, and counts only if those two agree.
#
# A row: name | title | JSON key | baseline | candidate | target for candidate / baseline.

die() {
	echo "${0##*/}: $2" >&2
	exit "$1"
}

# parse NAMES ARGUMENT...
# A name also goes by the part before a hyphen, which chooses all that have that part.
# shellcheck disable=SC2034 # It sets these for the script that calls it.
parse() {
	local names=" $1 "

	rounds=15 seconds=0.2 cpus=0,1 options=() chosen=() extra=() build=
	while shift && (($#)); do
		case $1 in
		--rounds | --time | --cpus)
			(($# > 1)) || die 2 "$1 needs a value"
			options+=("$1" "$2")
			;;&
		--rounds) rounds=$2 && shift ;;
		--time) seconds=$2 && shift ;;
		--cpus) cpus=$2 && shift ;;
		-h | --help) usage && exit ;;
		--) extra=("${@:2}") && break ;;
		*)
			if [[ -z $build ]]; then
				build=$1
			else
				[[ $names == *" $1"[\ -]* ]] || die 2 "no row or option '$1': see --help"
				chosen+=("$1")
			fi
			;;
		esac
	done
	[[ -x $build/app/wharf-perf && -d $build/test/bench ]] ||
		die 2 "give a build directory that has the tests built"
	[[ $rounds =~ ^[1-9][0-9]*$ ]] || die 2 "--rounds takes a number from 1"
	[[ $seconds =~ ^[0-9]+(\.[0-9]+)?$ ]] || die 2 "--time takes seconds, such as 0.5"
	[[ $cpus =~ ^[0-9]+,[0-9]+$ ]] || die 2 "--cpus takes two CPUs, such as 2,3"
	server_cpu=${cpus%,*} client_cpu=${cpus#*,} patience=$((${seconds%.*} + 30))
}

is_chosen() {
	local name

	for name in "${chosen[@]}"; do
		[[ $1- != "$name"-* ]] || return 0
	done
	((${#chosen[@]} == 0))
}

stop_jobs() {
	local job

	for job in $(jobs -p); do
		kill "$job" 2>/dev/null || true
	done
	wait
}

# Makes the directory `work`. Neither it nor any job outlasts the script.
begin() {
	export LC_ALL=C
	work=$(mktemp -d)
	trap 'stop_jobs; rm -rf "$work"' EXIT
}

# shellcheck disable=SC2154 # The caller has the array.
start_server() {
	rm -f "$work/server" "$work/memif"
	timeout "$patience" taskset -c "$server_cpu" "${server[@]}" >"$work/server" &
	server_pid=$!
}

# Waits until a command succeeds, which shows that the server is ready.
await() {
	until "$@"; do
		kill -0 "$server_pid" 2>/dev/null || die 1 "the server did not start: ${server[*]}"
		sleep 0.02
	done
}

# shellcheck disable=SC2154
run_client() {
	timeout --foreground "$patience" taskset -c "$client_cpu" "${client[@]}" ||
		die 1 "the client failed: ${client[*]}"
}

await_server() {
	wait "$server_pid" || die 1 "the server failed: ${server[*]}"
}

stop_server() {
	kill "$server_pid"
	await_server
}

# Starts the command in the array `server`, and waits until `test "$@"` holds.
serve() {
	start_server
	await test "$@"
}

# The same, and then runs the command in the array `client`, and waits for both.
pair() {
	serve "$@"
	run_client
	await_server
}

JQ_MEDIAN='def median: sort | (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2;'

# Reads JSON from the baseline and the candidate in turn, and prints a line of cells.
# If the baseline has two speeds, each gets a line.
summarise() {
	jq --slurp --raw-output --arg key "$1" --arg target "$2" "$JQ_MEDIAN"'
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

run_row() {
	local title key baseline candidate target round cells

	IFS='|' read -r _ title key baseline candidate target <<<"$1"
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

# run_table WHAT_THE_BASELINE_IS ROW...
run_table() {
	local row picked=()

	for row in "${@:2}"; do
		! is_chosen "${row%%|*}" || picked+=("$row")
	done
	((${#picked[@]})) || return 0
	echo "Median (least-most) of the steady ones of $rounds rounds of $seconds s, on CPUs $cpus."
	echo "The baseline is $1."
	printf '\n%-32s %6s %23s %23s %17s  %s\n' '' rounds baseline Wharf ratio target
	for row in "${picked[@]}"; do
		run_row "$row"
	done
	echo
}
