#!/usr/bin/env bash
# wharfd's queues between hosts made of network namespaces: beside Redis, beside Wharf's own
# round trip and reads, and among many idle queues and clients.
set -euo pipefail
# shellcheck source=test/bench/rounds.sh
source "${0%/*}/rounds.sh"
# shellcheck source=test/bench/hosts.sh
source "${0%/*}/hosts.sh"

reads='--op read --test bw --size 1M'
redis_rows=(
	'redis-kept|64 B enqueues, all kept|ops_per_s|redis|owned kept|>= 5'
	'redis-deep|the same, 1,024 in flight|ops_per_s|redis|owned deep|>= 5'
	'redis-overwritten|64 B enqueues, overwriting|ops_per_s|redis|owned overwritten|>= 5'
)
blocking_rows=(
	'blocking-enqueue|one blocking 64 B enqueue|lat_mean_us|round_trip|blocking enqueue|'
	'blocking-dequeue|one blocking 64 B dequeue|lat_mean_us|round_trip|blocking dequeue|'
)
large_rows=(
	'large-enqueue|1 MiB enqueues|bytes_per_s|like_reads|owned enqueue-large|>= 0.9'
	'large-dequeue|1 MiB dequeues|bytes_per_s|like_reads|owned dequeue-large|>= 0.9'
	"large-reads|those reads, on wharf-perf's|bytes_per_s|wharf $reads|like_reads|"
)
crowd_rows=('crowd|64 B enqueues, in a crowd|ops_per_s|owned overwritten|crowded overwritten|>= 0.9')
names="${redis_rows[*]%%|*} ${blocking_rows[*]%%|*} ${large_rows[*]%%|*} crowd memory"

device=udp,iface=eth0
idle_queues=4096
idle_clients=1000
# An idle channel frees its buffers after a second.
settle_seconds=1.5

usage() {
	cat <<-END
		usage: $0 BUILD_DIR [--rounds N] [--time SECONDS] [--cpus A,B] [ROW...]

		Runs each ROW, or all, on CPUs 0 and 1. It needs root, and for the redis rows Debian's
		redis-server and redis-tools. The word before a hyphen chooses all that have it.
		The rows: $names

		They take 7 rounds of 0.2 s, and crowd 5 of 1 s. memory is the owner's, and has no rounds.
	END
}

# job NAME AMOUNT
job() {
	local client=(ip netns exec client "$build/test/bench/queues" "$1" "$device" "$server_ip:7400" "$2")

	run_client
}

# with_wharfd COMMAND...
# Each run has a new owner, whose memory is as untouched as a new Redis's.
with_wharfd() {
	local server=(ip netns exec server "$build/app/wharfd" --dev "$device" --listen "$server_ip:7400"
		--spin --log-level warning)

	serve -s "$work/server"
	"$@"
	stop_server
}

owned() {
	with_wharfd job "$1" "$seconds"
}

# It takes a count, and no time: a million for each second.
redis() {
	local server=(ip netns exec server redis-server --bind "$server_ip" --protected-mode no
		--save '' --appendonly no --dir "$work")
	local client=(ip netns exec client redis-benchmark -h "$server_ip" -t lpush -P 256 -c 1 -d 64
		-n "$(jq -n "$seconds * 1e6 / 256 | ceil * 256")" --csv)

	start_server
	await grep -qs 'Ready to accept' "$work/server"
	run_client | jq --raw-input --compact-output --exit-status '
		select(startswith("\"LPUSH\"")) | {ops_per_s: (split("\"")[3] | tonumber)}'
	stop_server
}

round_trip() {
	wharf --op send --test lat --size 64 >"$work/run"
	jq --compact-output '.lat_mean_us *= 2' "$work/run"
}

blocking() {
	owned "$1" >"$work/run"
	tee --append "$work/blocking-$1" <"$work/run"
}

print_packets() {
	[[ -f $work/blocking-$1 ]] || return 0
	printf 'Packets for each blocking %s, of which a round trip has 2: %.3f\n\n' "$1" \
		"$(jq --slurp "$JQ_MEDIAN"'map(.packets_per_op) | median' "$work/blocking-$1")"
}

like_reads() {
	local server=(ip netns exec server "$build/test/bench/queues" lend "$device" "$server_ip:7400"
		"$patience")

	serve -s "$work/server"
	job read "$seconds"
	await_server
}

# with_waiters COMMAND...
# They share the client's CPU, and leave when their input ends.
with_waiters() {
	local input pid

	coproc waiters { job wait "$idle_clients"; }
	input=${waiters[1]} pid=$!
	read -r -u "${waiters[0]}" || die 1 "the waiting clients did not start"
	"$@"
	exec {input}>&-
	wait "$pid" || die 1 "the waiting clients failed"
}

with_crowd() {
	job create "$idle_queues"
	with_waiters "$@"
}

crowded() {
	with_wharfd with_crowd job "$1" "$seconds"
}

# Of wharfd, which is all that runs on its host.
note_resident_bytes() {
	sleep "$settle_seconds"
	resident+=("$(awk '/^Rss:/ { print $2 * 1024 }' "/proc/$(ip netns pids server)/smaps_rollup")")
}

print_memory() {
	local resident=()

	note_resident_bytes
	job create "$idle_queues"
	note_resident_bytes
	with_waiters note_resident_bytes
	echo "wharfd's resident memory is $((resident[0] / 1024)) KiB at first, and then:"
	echo "$(((resident[1] - resident[0]) / idle_queues)) bytes for each of $idle_queues empty queues"
	echo "$(((resident[2] - resident[1]) / idle_clients)) bytes for each of $idle_clients waiting clients"
}

# Every idle channel has a keep-alive in each second, so a shorter run could miss them all.
crowd_table() {
	[[ " ${options[*]:4} " == *" --rounds "* ]] || rounds=5
	[[ " ${options[*]:4} " == *" --time "* ]] || seconds=1
	run_table "the same overwriting queue alone, against one beside $idle_queues others and
$idle_clients waiting clients, on $idle_clients loops" "${crowd_rows[@]}"
}

parse "$names" --rounds 7 --time 0.2 "$@"
if is_chosen redis-kept || is_chosen redis-deep || is_chosen redis-overwritten; then
	if ! type redis-server redis-benchmark &>/dev/null; then
		((${#chosen[@]} == 0)) || die 1 "Redis is missing: apt-get install redis-server redis-tools"
		redis_rows=()
	fi
fi
begin_on_two_hosts "$@"

((${#redis_rows[@]})) || echo "Skipped, for want of Debian's redis-server and redis-tools: redis"
run_table "Redis's LPUSH with 256 pipelined, against 256 in flight" "${redis_rows[@]}"
run_table "the whole round trip of a 64 B send and its answer" "${blocking_rows[@]}"
print_packets enqueue
print_packets dequeue
run_table "1 MiB reads, with the same window and as many buffers. In the last row it is
wharf-perf's, which have one buffer at each end" "${large_rows[@]}"
crowd_table
! is_chosen memory || with_wharfd print_memory
