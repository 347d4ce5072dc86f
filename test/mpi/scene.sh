# shellcheck shell=bash
# What the scripts here share: hosts of their own, and the provider's account of what it carried.
# PROVIDER and LIBWHARF are the two libraries. Each process's standard error goes to a file in log/.

fail() {
	echo "${0##*/}: $*" >&2
	exit 1
}

# shellcheck disable=SC2317 # It is a trap.
show_logs() {
	local status=$? file

	((status != 0)) || return 0
	find . -type f -size +0 | sort | while read -r file; do
		echo "---- $file"
		sed '/carried:/!{/<info>/d}' "$file" | tail -n 40
	done >&"$errors"
}

# Given the script's arguments, starts it again with a network, processes and a /run of its own,
# all of which vanish with it. It goes on in a folder there.
begin() {
	if ! unshare --net true; then
		echo "Skipped: these tests run in network namespaces, which need root" >&2
		exit 77
	fi
	# The limit is kept inside, so that the logs are still there to show.
	[[ -n ${MPI_TEST_INSIDE:-} ]] ||
		MPI_TEST_INSIDE=1 exec unshare --net --pid --mount-proc --kill-child \
			timeout --verbose 150 "$0" "$@"
	mount -t tmpfs scene /run
	mount -t tmpfs scene /dev/shm
	mkdir -m 755 /run/work /run/work/log
	# Any user can read them there, wherever the build is. The one finds the other a folder up.
	install -D -m 644 -t /run/lib/ofi "$PROVIDER"
	install -m 644 "$LIBWHARF" /run/lib/libwharf.so.1
	cd /run/work || exit
	# A signal may come while standard error is a log.
	exec {errors}>&2
	trap show_logs EXIT
	trap 'exit 124' TERM
	unset "${!FI_@}" "${!OMPI_@}"
	export LC_ALL=C TMPDIR=$PWD FI_PROVIDER_PATH=/run/lib/ofi FI_PROVIDER=wharf
	export FI_LOG_LEVEL=info FI_LOG_PROV=wharf
}

on() {
	ip netns exec "$@"
}

# lan COUNT
# Makes host1 and so on. HostN has 198.18.0.N on eth0, with its default route, and a bridge joins
# them. Each frame is whole, as it would be on a wire, and so is lost by itself.
lan() {
	local n

	ip link add switch up type bridge
	for ((n = 1; n <= $1; n++)); do
		ip netns add "host$n"
		# If its ends had the same index, the kernel might take a second to notice the carrier.
		ip link add "port$n" up master switch type veth peer name eth0 index 100 netns "host$n"
		ip -netns "host$n" -batch - <<-END
			link set lo up
			link set eth0 up
			address add 198.18.0.$n/24 dev eth0
			route add default via 198.18.0.254
		END
		on "host$n" ethtool -K eth0 tx off tx-udp-segmentation off >/dev/null
	done
}

# counts NAME LOG...
# Prints that count from each line that a domain logged as it closed.
counts() {
	sed -nE "s/.*carried:.* $1=([0-9]+).*/\1/p" "${@:2}"
}

# total NAME LOG...
total() {
	counts "$@" | awk '{ sum += $1 } END { printf "%.0f\n", sum }'
}

# expect_carried BYTES LOG...
# In each log, one domain must have sent so many and received as many. What is copied outside
# packets has one count for both directions, which must make up what the two lack.
expect_carried() {
	local log sent received offloaded carried

	for log in "${@:2}"; do
		carried=false
		while read -r sent received offloaded; do
			echo "$log: sent=$sent received=$received offloaded=$offloaded"
			(((sent < $1 ? $1 - sent : 0) + (received < $1 ? $1 - received : 0) > offloaded)) ||
				carried=true
		done < <(paste <(counts bytes_sent "$log") <(counts bytes_received "$log") \
			<(counts offloaded_bytes "$log"))
		$carried || fail "the provider carried less than the job's $1 bytes"
	done
}

# expect_channels LOG SHARED NETWORKED
# It must have had at least so many channels on each link, and none on the network if that is 0.
expect_channels() {
	local shared networked

	shared=$(total channels_on_shm "$1")
	networked=$(($(total channels "$1") - shared))
	echo "$1: shared=$shared networked=$networked"
	((shared >= $2)) || fail "peers on one host did not share memory"
	((networked >= $3 && (networked == 0 || $3 > 0))) || fail "the network had the wrong peers"
}
