#!/usr/bin/env bash
# open_mpi.sh CASE [PROGRAM]
# Programs on Open MPI, with the provider forced.
set -euo pipefail
# shellcheck source=test/mpi/scene.sh
source "${0%/*}/scene.sh"
# shellcheck source=test/mpi/launch.sh
source "${0%/*}/launch.sh"

mib=1048576
one_host=host1,host1,host1,host1
two_hosts=host1,host1,host2,host2
four_hosts=host1,host2,host3,host4
messenger=wharf
transports=(--mca btl self --mca osc pt2pt)

# job HOST,... BYTES ARGUMENT...
# Each rank must send and receive so many bytes. What they print is left in `output`.
job() {
	local mpirun hosts logs

	launcher "$messenger" "$1"
	# Open MPI cannot tell that its hosts share their cores.
	# shellcheck disable=SC2016
	"${mpirun[@]}" "${transports[@]}" --mca mpi_yield_when_idle 1 \
		sh -c 'exec "$@" 2>"log/$OMPI_COMM_WORLD_RANK"' rank "${@:3}" >output </dev/null ||
		fail "the job failed"
	IFS=, read -ra hosts <<<"$1"
	logs=("${!hosts[@]}")
	expect_carried "$2" "${logs[@]/#/log/}"
}

netpipe() {
	job host1,host2 $((5 * mib)) NPopenmpi -i -n 5 -u $((mib + 1)) -o netpipe.out
	# It stops at the first wrong byte, and this is its last length.
	grep " $((mib + 1)) bytes .* Integrity check passed" log/0 || fail "NetPIPE stopped early"
}

# hpcc_on HOST,...
hpcc_on() {
	# Its own example, with a smaller matrix.
	sed -E 's/^1000( +Ns)/300\1/' /usr/share/doc/hpcc/examples/_hpccinf.txt >hpccinf.txt
	# Its test of rings alone passes 2,000,000 bytes to each neighbour.
	OMP_NUM_THREADS=1 job "$1" 4000000 hpcc
	grep -x Success=1 hpccoutf.txt || fail "hpcc did not succeed"
	! grep FAILED hpccoutf.txt || fail "hpcc found wrong results"
}

hpcc_on_shared_memory() {
	local log

	hpcc_on "$one_host"
	for log in log/*; do
		expect_channels "$log" 3 0
	done
}

hpcc_with_loss() {
	local host dropped retransmits

	for host in ${four_hosts//,/ }; do
		on "$host" nft 'table inet test { chain in { type filter hook input priority filter;
			meta l4proto udp numgen random mod 100 < 1 counter drop; }; }'
	done
	hpcc_on "$four_hosts"
	for host in ${four_hosts//,/ }; do
		dropped=$(on "$host" nft --json list ruleset | jq '.. | .counter?.packets // empty')
		retransmits=$(total retransmits "log/$((${host#host} - 1))")
		echo "$host: dropped=$dropped retransmits=$retransmits"
		((dropped > 0 && retransmits > 0)) || fail "the lossy link lost nothing"
	done
}

# own_job HOST,... BYTES ARGUMENT...
own_job() {
	job "$1" "$2" "$program" "${@:3}"
	grep -x passed output || fail "the program did not reach its end"
}

# The ranks are a ring, so each has one neighbour by shared memory and one by the network.
matching() {
	local log

	own_job "$two_hosts" $((8 * mib))
	for log in log/*; do
		expect_channels "$log" 1 1
	done
}

# With one rank to a host, osc/rdma has no use for shared memory. On each of four windows a rank
# puts and gets 1 MiB, and serves as much.
one_sided() {
	transports=(--mca btl 'self,ofi' --mca osc rdma --mca osc_rdma_btls ofi
		--mca btl_ofi_provider_include wharf)
	own_job "$four_hosts" $((8 * mib)) created allocated
	# Again with another provider for messages, so that all that this one carries is btl/ofi's.
	FI_PROVIDER=wharf,tcp,ofi_rxm messenger=tcp own_job "$four_hosts" $((8 * mib)) created allocated
}

[[ -z ${2:-} ]] || program=$(readlink -f "$2")
begin "$@"
lan 4
case $1 in
netpipe) netpipe ;;
hpcc) hpcc_on_shared_memory ;;
hpcc-lossy) hpcc_with_loss ;;
matching) matching ;;
one-sided) one_sided ;;
# On a dynamic window, osc/rdma in Open MPI 4.1.4 waits for a lock that it holds itself.
dynamic) own_job "$four_hosts" $((4 * mib)) dynamic ;;
*) fail "there is no case '$1'" ;;
esac
