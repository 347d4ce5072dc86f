# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # It shares variables with rounds.sh.
# UCX and libfabric: where they come from, their best settings, and running them.

# Name: program, memory and environment. docs/performance.md says what else was tried.
declare -A rivals=(
	['UCX tcp']='ucx private UCX_TLS=tcp'
	['UCX tcp, Nagle']='ucx private UCX_TLS=tcp UCX_TCP_NODELAY=n'
	['libfabric tcp']='fabric private FI_PROVIDER=tcp'
	['libfabric tcp, Nagle']='fabric private FI_PROVIDER=tcp FI_TCP_NODELAY=0'
	['libfabric rxd']='fabric private FI_PROVIDER=udp;ofi_rxd FI_OFI_RXD_MAX_UNACKED=64'
	['UCX sm']='ucx private UCX_TLS=sm UCX_CMA_SEG_SIZE=4M'
	['UCX sm, deep']='ucx private UCX_TLS=sm UCX_CMA_SEG_SIZE=4M UCX_MM_FIFO_SIZE=4096'
	['UCX sm, allocated']='ucx shared UCX_TLS=sm UCX_CMA_SEG_SIZE=4M'
	['UCX sm, two copies']='ucx private UCX_TLS=posix UCX_RNDV_THRESH=inf'
	['libfabric shm']='fabric private FI_PROVIDER=shm'
	['libfabric shm, two copies']='fabric private FI_PROVIDER=shm FI_SHM_DISABLE_CMA=1'
	['libfabric sm2']='fabric private FI_PROVIDER=sm2'
)

# It needs the network, so it comes before the hosts. It leaves RIVALS set, if only to nothing.
find_rivals() {
	local folder program

	for program in ucx fabric; do
		[[ -x $build/test/bench/rival_$program ]] ||
			die 1 "that build has no rival_$program: install libucx-dev and libfabric-dev, and reconfigure it"
	done
	if [[ -v RIVALS ]]; then
		[[ -z $RIVALS || -f $RIVALS/lib/libucp.so.0 || -f $RIVALS/lib/libfabric.so.1 ]] ||
			die 2 "RIVALS=$RIVALS has neither lib/libucp.so.0 nor lib/libfabric.so.1"
		return
	fi
	folder=$(readlink -f "$build")/rivals
	if [[ ! -f $folder/whole ]] && type micromamba &>/dev/null; then
		echo "Installing conda-forge's ucx and libfabric in $folder"
		rm -rf "$folder"
		micromamba create --yes --quiet --prefix "$folder" --override-channels \
			--channel conda-forge ucx libfabric && touch "$folder/whole"
	fi
	export RIVALS=$folder
	[[ -f $folder/whole ]] && return
	echo "Using the system's UCX and libfabric, which may be slower than the newest."
	echo "For those, install micromamba and let it reach conda-forge."
	RIVALS=
}

# rival_command PROGRAM VARIABLE=VALUE...
# Fills the caller's array `command`. UCX's memory hooks serve no transport here, and take 0.4 s to start.
rival_command() {
	command=(env ${RIVALS:+"LD_LIBRARY_PATH=$RIVALS/lib"} UCX_MEM_EVENTS=n "${@:2}"
		"$build/test/bench/rival_$1")
}

rival_version() {
	local command

	rival_command "$1"
	"${command[@]}" --version
}

# rival NAME CLIENT_HOST lat|bw BYTES...
rival() {
	local work=$work/rival words command server client server_pid

	read -ra words <<<"${rivals[$1]}"
	rival_command "${words[0]}" "${words[@]:2}"
	server=(ip netns exec server "${command[@]}" server "$work/meeting" "$3" "${words[1]}" "$seconds" "${@:4}")
	client=(ip netns exec "$2" "${command[@]}" client "$work/meeting" "$3" "${words[1]}" "$seconds" "${@:4}")
	rm -f "$work/meeting"
	pair -d "$work"
}
