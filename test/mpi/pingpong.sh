#!/usr/bin/env bash
# pingpong.sh CASE
# libfabric's own fi_pingpong on the provider, checking its data.
set -euo pipefail
# shellcheck source=test/mpi/scene.sh
source "${0%/*}/scene.sh"

iterations=10
# Without -S it sends each of these lengths that the endpoint can.
datagram_bytes=$((iterations * (64 + 256 + 1024)))
all_bytes=$((datagram_bytes + iterations * (4096 + 65536 + 1048576)))

# What each side's command begins with.
server=()
client=()
client_host=host2

# exchange BYTES OPTION...
exchange() {
	local command=(fi_pingpong -p wharf -c -I "$iterations" "${@:2}") pid

	on host1 "${server[@]}" "${command[@]}" >server.out 2>log/server &
	pid=$!
	until [[ $(on host1 ss --no-header --listening --tcp) ]]; do
		kill -0 "$pid" 2>/dev/null || fail "the server did not start"
		sleep 0.02
	done
	on "$client_host" "${client[@]}" "${command[@]}" 198.18.0.1 2>log/client || fail "the client failed"
	wait "$pid" || fail "the server failed"
	expect_carried "$1" log/server log/client
}

# An interface that leads nowhere, and that comes before eth0 by name, index and address.
add_decoy() {
	ip -netns "host$1" -batch - <<-END
		link add decoy0 index 10 up type veth peer name decoy1 index 11
		link set decoy1 up
		address add 192.0.2.$1/24 dev decoy0
	END
}

as_nobody_by_the_default_route() {
	local received

	add_decoy 1
	add_decoy 2
	server=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
	client=("${server[@]}")
	exchange "$all_bytes" -e rdm
	received=$(on host1 cat /sys/class/net/eth0/statistics/rx_bytes)
	((received >= all_bytes)) || fail "only $received bytes came by the default route's interface"
}

# With another user, what is on the same host is still reached by the network.
on_one_host() {
	client_host=host1
	exchange "$all_bytes" -e msg
	expect_channels log/client 1 0
	client=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
	exchange "$all_bytes" -e rdm
	expect_channels log/client 0 1
}

# Each port has an address that its host's kernel has not, so no socket could carry this.
on_a_dpdk_port() {
	local eal='--no-huge -m 128 --no-shconf --no-pci --no-telemetry --vdev=net_af_packet0,iface=eth0'

	server=(env FI_WHARF_EAL="$eal" 'FI_WHARF_DEV=ethdev,port=net_af_packet0,ip=198.18.0.101/24')
	client=(env FI_WHARF_EAL="$eal" 'FI_WHARF_DEV=ethdev,port=net_af_packet0,ip=198.18.0.102/24')
	exchange "$all_bytes" -e rdm
}

begin "$@"
lan 2
case $1 in
rdm | msg) exchange "$all_bytes" -e "$1" ;;
dgram) exchange "$datagram_bytes" -e dgram ;;
tagged) exchange "$all_bytes" -e rdm -m tagged ;;
nobody) as_nobody_by_the_default_route ;;
one-host) on_one_host ;;
ethdev) on_a_dpdk_port ;;
*) fail "there is no case '$1'" ;;
esac
