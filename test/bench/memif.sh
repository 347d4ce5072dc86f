# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # It shares variables with rounds.sh.
# A pair of memif ports, and wharf-perf between them.

# It makes 1500-byte frames. A datagram is that less the headers of IPv4 and UDP.
mtu=1486
protection=()

# Each of these two takes the role: server or client.
memif() {
	echo "net_memif0,role=$1,socket=$work/memif,socket-abstract=no"
}

memif_device() {
	echo "ethdev,vdev=[$(memif "$1")],mtu=$mtu"
}

wharf_on_memif() {
	local common=("$build/app/wharf-perf" --progress inline "${protection[@]}")
	local server=("${common[@]}" --dev "$(memif_device server)" --listen 198.18.0.1:7400 --once)
	local client=("${common[@]}" --dev "$(memif_device client),ip=198.18.0.2"
		--connect 198.18.0.1:7400 --json --warm-up 50ms --time "$seconds" "$@" "${extra[@]}")

	pair -s "$work/server"
}
