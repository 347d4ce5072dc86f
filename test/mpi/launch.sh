# shellcheck shell=bash
# Open MPI on hosts that are network namespaces, each with an eth0.

remote_shell=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/remote.sh

# launcher PROVIDER HOST,...
# Fills the caller's array `mpirun` with a command that starts a rank for each HOST, from the first.
# Messages go by that provider or the job fails, where Open MPI would quietly use something else.
# The remote shell keeps the environment, so no variable needs -x.
launcher() {
	# shellcheck disable=SC2034,SC2016
	mpirun=(ip netns exec "${2%%,*}" unshare --uts sh -c 'hostname "$0" && exec "$@"' "${2%%,*}"
		mpirun.openmpi --allow-run-as-root --host "$2" --bind-to none
		--mca plm_rsh_agent "$remote_shell" --mca plm_rsh_no_tree_spawn 1
		--mca oob_tcp_if_include eth0 --mca if_base_do_not_resolve 1
		--mca pml cm --mca mtl ofi --mca mtl_ofi_provider_include "$1")
}
