# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # It shares variables with rounds.sh.
# A pair of memif ports, and wharf-perf or the bare port between them.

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

# Streams go from memif's client to its server, as Wharf's do.
bare() {
	local work=$work/bare server_pid
	local eal=(--no-huge -m 64 --no-shconf --no-pci --no-telemetry --log-level '*:critical')
	local program=$build/test/bench/bare_port
	local server=("$program" "${eal[@]}" --lcores "0@$server_cpu" --vdev "$(memif server)"
		-- "$1" "${@:3}" --time "$seconds")
	local client=("$program" "${eal[@]}" --lcores "0@$client_cpu" --vdev "$(memif client)"
		-- "${@:2}")

	mkdir -p "$work"
	pair -S "$work/memif"
	cat "$work/server"
}

# Both ends walk 1 MiB, as they do when Wharf moves that much.
bare_bulk() {
	bare sink source --frame 1500 --checksum --footprint 1M
}
