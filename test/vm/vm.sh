#!/usr/bin/env bash
# Runs a command in the test VM, and passes on its output and exit status. See docs/vm.md.
set -euo pipefail
here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")

# As timeout(1) has them.
TIMED_OUT=124
VM_FAILED=125

# One for each test that runs at a time.
NIC_PAIRS=4

BOOT_SECONDS=90
BOOT_TRIES=3

KERNEL_OPTIONS=(console=ttyS0 loglevel=5 oops=panic panic=-1
	# An emulated timer is late on a busy host, and the kernel would take it for broken.
	no_timer_check tsc=reliable
	# Each of these costs time under emulation, and the guest has nothing to defend.
	mitigations=off init_on_alloc=0 randomize_kstack_offset=off norandmaps audit=0 apparmor=0
	cryptomgr.notests)

nic=
nic_options=()
qemu=
followers=()

fail() {
	echo "vm: $2" >&2
	exit "$1"
}

fail_with_console() {
	echo "vm: $2. Its console ended with:" >&2
	tail -n 100 "$job/console" | tr -d '\r' >&2
	exit "$1"
}

# Waits for QEMU, which is ended if it still runs, and for the last of the command's output.
stop() {
	[[ -n $qemu ]] || return 0
	kill -KILL "$qemu" || true
	wait "$qemu" "${followers[@]}" || true
	qemu=
} 2>/dev/null

# shellcheck disable=SC2317 # The trap calls it.
clean_up() {
	stop
	[[ -z ${VM_CONSOLE:-} ]] || cp "$job/console" "$VM_CONSOLE" || true
	rm -rf "$job"
}

write_job() {
	local name

	printf 'exec bash %q %q %q\n' "$here/guest.sh" "$image" "$nic" >"$job/start"
	{
		for name in $(compgen -e); do
			case $name in
			TEST_* | WHARF_* | CI) printf 'export %s=%q\n' "$name" "${!name}" ;;
			esac
		done
		printf 'export HOME=/tmp\ncd %q || exit %d\n' "$PWD" "$VM_FAILED"
		# A child, since a namespace's first process ignores signals. This shell's own stderr
		# is shut, or it would add a line about a command that a signal ended.
		printf 'exec 3>&2 2>/dev/null\n(exec -- %s 2>&3 3>&-)\nexit\n' "${*@Q}"
	} >"$job/command"
}

# Opening one of the host's files, or following one of its links, is several calls to QEMU, cached
# or not. Each test is a process that opens a hundred, so the guest keeps copies of those.
list_favourites() {
	local word files programs=()

	for word in "$@"; do
		[[ ! -f $word || ! -x $word ]] || programs+=("$(realpath -s -- "$word")")
	done
	programs+=(/usr/lib/*/libibverbs/librxe*
		/usr/lib/*/dpdk/pmds-*/librte_{mempool_ring,net_{af_packet,memif,null,ring,tap}}.so*)
	mapfile -t files < <(ldd "${programs[@]}" 2>/dev/null | grep -oP '^\t(.* => )?\K/.*(?= \(0x)' | sort -u)
	files+=(/bin /lib /lib64 /etc/ld.so.cache "${programs[@]}")
	{
		printf '%s\0' "${files[@]}"
		realpath --zero --canonicalize-missing "${files[@]}"
	} >"$job/favourites"
}

# Each pair has a hub of its own, which leads nowhere else.
add_nics() {
	local model end

	case $1 in
	virtio) model=virtio-net-pci ;;
	e1000e | vmxnet3) model=$1 ;;
	verbs) nic=verbs ;&
	*) return 0 ;;
	esac
	nic=$1
	for ((end = 0; end < 2 * NIC_PAIRS; end++)); do
		nic_options+=(-netdev "hubport,id=nic$end,hubid=$((end / 2))"
			-device "$model,netdev=nic$end,romfile=,addr=$(printf %x $((0x10 + end)))")
	done
}

start() {
	local share=local,security_model=none,multidevs=remap

	truncate -s 0 "$job"/{console,stdout,stderr}
	# Without RDRAND the kernel spends seconds in making its first random numbers.
	# QEMU dies with this script, however that ends. A comma in one of its values is written twice.
	setpriv --pdeathsig KILL qemu-system-x86_64 -nodefaults -no-user-config -no-reboot \
		-accel tcg -machine q35,sata=off,smbus=off -cpu Westmere,+rdrand \
		-smp "${VM_CPUS:-2}" -m "${VM_MEMORY:-3G}" -display none -nic none \
		-kernel "$image/kernel" -initrd "$image/initramfs" -append "${KERNEL_OPTIONS[*]}" \
		-chardev "file,id=console,append=on,path=${job//,/,,}/console" -serial chardev:console \
		-fsdev "$share,id=host,path=/,readonly=on" -device virtio-9p-pci,fsdev=host,mount_tag=host \
		-fsdev "$share,id=job,path=${job//,/,,}" -device virtio-9p-pci,fsdev=job,mount_tag=job \
		"${nic_options[@]}" </dev/null &>>"$job/console" &
	qemu=$!
	tail -c +1 -f -s 0.05 --pid "$qemu" "$job/stdout" &
	followers=($!)
	tail -c +1 -f -s 0.05 --pid "$qemu" "$job/stderr" >&2 &
	followers+=($!)
}

# await FILE SECONDS: fails if the guest has not written the file when QEMU or the time ends.
await() {
	local deadline=$((SECONDS + $2))

	while [[ ! -s $job/$1 ]] && ((SECONDS <= deadline)) && is_running; do
		sleep 0.1
	done
	[[ -s $job/$1 ]]
}

is_running() {
	kill -0 "$qemu" 2>/dev/null
}

boot() {
	local try

	for ((try = 1; try <= BOOT_TRIES; try++)); do
		start
		await started "$BOOT_SECONDS" && return
		stop
		# It got there after all, and a command is never run twice.
		[[ ! -s $job/started ]] || break
	done
	fail_with_console "$VM_FAILED" "the VM did not boot"
}

seconds=${VM_TIMEOUT:-900}
(($#)) || fail 2 "give a command to run in the VM"
[[ $seconds =~ ^[1-9][0-9]{0,8}$ ]] || fail 2 "VM_TIMEOUT takes a number of seconds"
image=$("$here/image.sh") || exit "$VM_FAILED"
job=$(mktemp -d -t wharf-vm.XXXXXX)
trap clean_up EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

add_nics "${TEST_LINK:-}"
write_job "$@"
list_favourites "$@"
boot
if await status "$seconds"; then
	exit "$(<"$job/status")"
elif is_running; then
	stop
	fail_with_console "$TIMED_OUT" "the command outlasted VM_TIMEOUT, which is $seconds s"
else
	stop
	fail_with_console "$VM_FAILED" "the VM stopped before the command ended"
fi
