#!/usr/bin/env bash
# The VM's first process, once it has the host's files: sets the machine up, and runs the command.
# What this prints goes to the console. If it fails, the kernel panics, which ends QEMU.
set -euo pipefail
image=$1
nic=$2
job=/run/vm/job
export PATH=/run/vm/bin:/usr/sbin:/usr/bin:/sbin:/bin

prepare_files() {
	# Touching a file moves it into memory: see list_favourites in vm.sh.
	xargs --null touch --no-create --no-dereference <"$job/favourites"
	# libibverbs loads every provider that is listed, in every process.
	find /etc/libibverbs.d -name '*.driver' ! -name rxe.driver ! -name siw.driver -delete
	mount --options-mode=ignore -o remount,bind,ro /
}

# The modules are not in /lib/modules, which is the host's.
provide_modules() {
	mkdir /run/vm/bin
	ln -s "$image" /run/vm/image
	printf '#!/bin/sh\nexec /sbin/modprobe -d /run/vm/image "$@"\n' >/run/vm/bin/modprobe
	chmod +x /run/vm/bin/modprobe
	echo /run/vm/bin/modprobe >/proc/sys/kernel/modprobe
}

# Both addresses are this host's, so Linux would deliver between them without using the veth. Rules
# put the main table first for what is sent from a given end, unless that is to the same end. Its
# routes return after a link flap.
start_soft_roce() {
	local family

	modprobe -a crc32_generic veth sch_netem rdma_rxe rdma_ucm
	echo 1 >/proc/sys/net/ipv4/conf/all/accept_local
	echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore
	echo 1 >/proc/sys/net/ipv6/conf/default/keep_addr_on_down
	echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad
	ip -batch - <<-END
		link add veth0 address 02:00:00:00:00:01 mtu 4200 type veth \
			peer name veth1 address 02:00:00:00:00:02 mtu 4200
		address add 198.18.0.1/24 dev veth0
		address add 198.18.0.2/24 dev veth1
		address add fd00:18::1/64 dev veth0 nodad
		address add fd00:18::2/64 dev veth1 nodad
		link set veth0 up
		link set veth1 up
		rule add priority 5 oif veth0 to 198.18.0.1 lookup local
		rule add priority 5 oif veth1 to 198.18.0.2 lookup local
	END
	ip -6 -batch - <<-END
		rule add priority 5 oif veth0 to fd00:18::1 lookup local
		rule add priority 5 oif veth1 to fd00:18::2 lookup local
	END
	for family in -4 -6; do
		ip "$family" -batch - <<-END
			rule add priority 10 oif veth0 lookup main
			rule add priority 11 oif veth1 lookup main
			rule add priority 20 lookup local
			rule delete priority 0
		END
	done
	rdma -b - <<-END
		link add rxe0 type rxe netdev veth0
		link add rxe1 type rxe netdev veth1
	END
}

# vm.sh puts the NICs in the slots from 0x10 on, each beside its partner.
provide_nics() {
	local device count=0

	echo 256 >/proc/sys/vm/nr_hugepages
	mkdir /dev/hugepages /run/vm/nics
	mount -t hugetlbfs hugetlbfs /dev/hugepages
	modprobe uio_pci_generic
	for device in /sys/bus/pci/devices/0000:00:1[0-7].0; do
		echo uio_pci_generic >"$device/driver_override"
		[[ ! -e $device/driver ]] || echo "${device##*/}" >"$device/driver/unbind"
		echo "${device##*/}" >/sys/bus/pci/drivers/uio_pci_generic/bind
		echo "${device##*/}" >>"/run/vm/nics/$nic-$((count / 2))"
		count=$((count + 1))
	done
}

# Each test wants the default port, and so addresses of its own.
provide_addresses() {
	local pair

	mkdir /run/vm/nics
	for pair in 1 2 3 4; do
		echo "198.18.$pair.1 198.18.$pair.2" >"/run/vm/nics/verbs-$pair"
		echo "address add 198.18.$pair.1/24 dev veth0"
		echo "address add 198.18.$pair.2/24 dev veth1"
		echo "rule add priority 5 oif veth0 to 198.18.$pair.1 lookup local"
		echo "rule add priority 5 oif veth1 to 198.18.$pair.2 lookup local"
	done | ip -batch -
}

# In a PID namespace, so that what it leaves running ends with it and lets go of the pipes.
run_command() {
	{
		unshare --pid --fork --mount-proc bash "$job/command" </dev/null 2>&1 >&3 3>&- |
			cat >>"$job/stderr"
	} 3>&1 | cat >>"$job/stdout"
}

prepare_files
provide_modules
ip link set lo up
start_soft_roce
case $nic in
'') ;;
verbs) provide_addresses ;;
*) provide_nics ;;
esac
ulimit -l unlimited
ulimit -n 65536

status=0
echo yes >"$job/started"
run_command || status=$?
echo "$status" >"$job/status"
# With -no-reboot this ends QEMU, sooner than powering off does.
echo b >/proc/sysrq-trigger
