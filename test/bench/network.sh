#!/usr/bin/env bash
# Wharf's udp driver between hosts made of network namespaces: beside a bare socket,
# under loss, and beside TCP at a bottleneck.
set -euo pipefail
# shellcheck source=test/bench/rounds.sh
source "${0%/*}/rounds.sh"
# shellcheck source=test/bench/hosts.sh
source "${0%/*}/hosts.sh"

latency='--op send --test lat --size 64'
writes='--op write --test bw --size 1M'
socket_rows=(
	"socket-lat|64 B send, half round trip|lat_mean_us|bare echo ping|wharf $latency|"
	"socket-write|1 MiB writes|bytes_per_s|bare sink source|wharf $writes|"
)
loss_rows=(
	"loss-lat|64 B send, half round trip|lat_mean_us|lossy 0 $latency|lossy 1 $latency|<= 1.3"
	"loss-write|1 MiB writes|bytes_per_s|lossy 0 $writes|lossy 1 $writes|>= 0.8"
	"loss-split|the same, packet by packet|bytes_per_s|split 0 $writes|split 1 $writes|"
)
names="${socket_rows[*]%%|*} ${loss_rows[*]%%|*} share-alone share-cubic share-bbr"

read -r -a links <<<"${LINKS:-100:2 100:20 300:2 300:20}"
least_share=0.2
settle_seconds=0.5

usage() {
	cat <<-END
		usage: $0 BUILD_DIR [--rounds N] [--time SECONDS] [--cpus A,B] [ROW...] [-- OPTION...]

		Runs each ROW, or all, on CPUs 0 and 1. It needs root. OPTIONs go to wharf-perf's client.
		The rows: $names
		The word before a hyphen chooses all that have it.

		socket and loss take 15 rounds of 0.2 s. share takes 3 of 3 s, on each bottleneck in
		\$LINKS, as Mb/s and milliseconds of buffer: LINKS='${links[*]}'
	END
}

# Puts these rules, in place of any earlier ones, on what comes in to a host.
filter() {
	on "$1" nft "flush ruleset; table inet bench { chain in {
		type filter hook input priority filter; $2; }; }"
}

bare() {
	local server=(ip netns exec server "$build/test/bench/network_socket" "$1" "$server_ip" "$seconds")
	local client=(ip netns exec client "$build/test/bench/network_socket" "$2" "$server_ip" "$seconds")

	pair -s "$work/server"
	tail -n +2 "$work/server"
}

# lossy PERCENT OPTION...
# Veth carries a sender's batch of datagrams as one packet, so it is lost whole.
lossy() {
	local host

	for host in server client; do
		filter "$host" "meta l4proto udp numgen random mod 1000 < $(($1 * 10)) drop"
	done
	wharf "${@:2}"
}

# As on a wire, where each datagram is lost by itself.
split() {
	ip -netns client link set eth0 gso_max_segs 1
	lossy "$@"
	ip -netns client link set eth0 gso_max_segs 65535
}

# What has reached the server, with the Ethernet headers that the bottleneck counts too.
tally() {
	on server nft --json list ruleset | jq --compact-output --argjson time "$EPOCHREALTIME" '
		[.. | .counter? // empty | .bytes + 14 * .packets] | {wharf: .[0], tcp: .[1], $time}'
}

# Each leaves a flow running from the client to the server.

start_wharf() {
	local server client

	wharf_commands --op write --test bw --size 64K --window 64 --time "$patience"
	serve -s "$work/server"
	timeout "$patience" taskset -c "$client_cpu" "${client[@]}" >/dev/null &
}

start_tcp() {
	local server=(ip netns exec server iperf3 --server --bind "$server_ip" --forceflush)

	serve -s "$work/server"
	timeout "$patience" ip netns exec client \
		iperf3 --client "$server_ip" --congestion "$algorithm" --time 0 >/dev/null &
}

# share_round MBITS FLOW...
# Prints each flow's part of the link, the round trip of a ping beside them, and the part of
# all packets that the bottleneck dropped.
share_round() {
	local flow

	filter server 'meta l4proto udp counter; meta l4proto tcp counter'
	for flow in "${@:2}"; do
		"start_$flow" 2>>"$work/errors"
		until tally | jq --exit-status ".$flow > 100000" >/dev/null; do
			kill -0 $! 2>/dev/null || die 1 "$flow did not start: $(<"$work/errors")"
			sleep 0.05
		done
		sleep "$settle_seconds"
	done
	{
		on router tc -json -stats qdisc show dev to-server
		tally
		on client timeout --foreground --signal INT "$seconds" ping -n -i 0.01 "$server_ip" |
			sed -n 's/.*time=\([0-9.]*\) ms/\1/p' | jq --slurp . || true
		tally
		on router tc -json -stats qdisc show dev to-server
	} >"$work/round"
	(($(jobs -pr | wc -l) == 2 * ($# - 1))) || die 1 "a flow ended early: $(<"$work/errors")"
	stop_jobs
	: >"$work/errors"
	jq --slurp --compact-output --argjson mbits "$1" "$JQ_MEDIAN"'
		. as [[$q0], $from, $pings, $to, [$q1]]
		| (($to.time - $from.time) * $mbits * 1e6 / 8) as $link
		| ($q1.drops - $q0.drops) as $drops
		| {wharf: (($to.wharf - $from.wharf) / $link), tcp: (($to.tcp - $from.tcp) / $link),
		   delay: ($pings | median), drops: ($drops / ($drops + $q1.packets - $q0.packets))}
	' "$work/round"
}

# share_row TITLE MBITS:MILLISECONDS FLOW...
share_row() {
	local mbits=${2%:*} milliseconds=${2#*:} round cells

	# The burst is 100 us of the link, and at least two frames.
	on router tc qdisc replace dev to-server root tbf rate "${mbits}mbit" \
		burst $((mbits * 100 / 8 + 3028)) limit $((mbits * milliseconds * 1000 / 8))
	for ((round = 0; round < rounds; round++)); do
		share_round "$mbits" "${@:3}"
	done >"$work/rounds"
	read -r -a cells < <(jq --slurp --raw-output --argjson flows $(($# - 2)) \
		--argjson least "$least_share" "$JQ_MEDIAN"'
		def spread: median, min, max;
		[(map(.wharf) | spread), (map(.tcp) | spread), (map(.delay) | median),
		 (map(.drops * 100) | median)]
		| . + [if $flows == 1 then empty
		       elif .[0] >= $least and .[3] >= $least then ">= \($least): met"
		       else ">= \($least): MISSED" end]
		| @tsv' "$work/rounds")
	printf '%-20s %5d %6d' "$1" "$mbits" "$milliseconds"
	printf '  %4.2f (%4.2f-%4.2f)' "${cells[@]:0:6}"
	printf ' %8.2f %8.2f  %s\n' "${cells[@]:6:2}" "${cells[*]:8}"
}

share_table() {
	local link algorithm

	[[ " ${options[*]} " == *" --rounds "* ]] || rounds=3
	[[ " ${options[*]} " == *" --time "* ]] || seconds=3
	hosts_create server router client
	cable router to-server 198.18.0.1 server eth0 "$server_ip"
	cable router to-client 198.18.1.1 client eth0 198.18.1.20
	ip -netns server route add default via 198.18.0.1
	ip -netns client route add default via 198.18.1.1
	on router sh -c 'echo 1 >/proc/sys/net/ipv4/ip_forward'

	echo "Each flow's part of a tbf bottleneck: median (least-most) of $rounds rounds of $seconds s."
	echo "The path has no delay but the bottleneck's queue, which a ping measures."
	printf '\n%-20s %5s %6s %17s %17s %8s %8s  %s\n' '' Mb/s buffer Wharf TCP 'ping ms' 'drops %' target
	for link in "${links[@]}"; do
		! is_chosen share-alone || share_row 'Wharf alone' "$link" wharf
		for algorithm in cubic bbr; do
			is_chosen "share-$algorithm" || continue
			share_row "Wharf, then $algorithm" "$link" wharf tcp
			share_row "$algorithm, then Wharf" "$link" tcp wharf
		done
	done
}

parse "$names" "$@"
for link in "${links[@]}"; do
	[[ $link =~ ^[1-9][0-9]*:[1-9][0-9]*$ ]] || die 2 "LINKS takes Mb/s:milliseconds, such as 100:5"
done
begin_on_two_hosts "$@"

run_table "a bare UDP socket with GSO and GRO, on a veth pair" "${socket_rows[@]}"
run_table "the same path with a rule that drops 0%, against 1% each way" "${loss_rows[@]}"
if is_chosen share-alone || is_chosen share-cubic || is_chosen share-bbr; then
	share_table
fi
