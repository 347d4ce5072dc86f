# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # It shares variables with rounds.sh.
# Hosts made of network namespaces, and wharf-perf between two of them.

server_ip=198.18.0.10

on() {
	ip netns exec "$@"
}

# hosts_create HOST...
hosts_create() {
	local host

	ip -all netns delete
	for host; do
		ip netns add "$host"
	done
}

# cable HOST PORT IP HOST PORT IP
# If its ends had the same index, the kernel might take a second to notice the carrier.
cable() {
	ip -netns "$1" link add "$2" up type veth peer name "$5" index 100 netns "$4"
	ip -netns "$1" address add "$3/24" dev "$2"
	ip -netns "$4" address add "$6/24" dev "$5"
	ip -netns "$4" link set "$5" up
}

# In place of begin, given the script's arguments. It leaves the hosts `server` and `client`.
begin_on_two_hosts() {
	local host

	((EUID == 0)) || die 1 "network namespaces need root"
	# The hosts' names are in a mount namespace of the script's own, so they vanish with it.
	if [[ ${NETWORK_BENCH_PID:-} != "$$" ]]; then
		NETWORK_BENCH_PID=$$ exec unshare --mount --net "$0" "$@"
	fi
	mount -t tmpfs hosts /run
	begin
	hosts_create server client
	cable server eth0 "$server_ip" client eth0 198.18.0.20
	# On veth, BBR's pacing would halve TCP's bandwidth.
	for host in server client; do
		ip -netns "$host" route change "${server_ip%.*}.0/24" dev eth0 congctl cubic ||
			echo "TCP keeps the system's congestion control, for want of CUBIC."
	done
}

# Fills the caller's arrays `server` and `client`.
wharf_commands() {
	local common=("$build/app/wharf-perf" --progress inline --dev udp)

	server=(ip netns exec server "${common[@]}" --listen "$server_ip:7400" --once)
	client=(ip netns exec client "${common[@]}" --connect "$server_ip:7400" --json "$@" "${extra[@]}")
}

wharf() {
	local server client

	wharf_commands --warm-up 50ms --time "$seconds" "$@"
	pair -s "$work/server"
}
