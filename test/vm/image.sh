#!/usr/bin/env bash
# Makes the VM's kernel, modules and initramfs from Debian's kernel package, unless they are in the
# cache, and prints their folder. Nothing is installed on this machine.
set -euo pipefail
here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")

# All of the package's modules would take 400 MB.
KEPT=(arch crypto lib net fs/{9p,configfs,fscache,netfs,overlayfs} virt
	drivers/{infiniband,uio,vfio,virtio} drivers/net/{dummy,tun,veth}.ko)
# What it takes to mount the host's files.
EARLY=(virtio_pci 9pnet_virtio 9p overlay)

fail() {
	echo "vm: $1" >&2
	exit 1
}

download() {
	local package

	package=$(apt-cache depends linux-image-amd64 | awk '$1 == "Depends:" { print $2 }')
	[[ -n $package ]] || fail "apt does not know linux-image-amd64: run apt-get update"
	echo "Downloading with apt, for the VM: $package" >&2
	apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$package" >&2 ||
		fail "$package could not be downloaded: run apt-get update"
	dpkg-deb -x ./*.deb package
}

# The kernel takes seconds to unpack itself under emulation, and QEMU can start it unpacked.
unpack_kernel() {
	local packed=package/boot/vmlinuz-$release sectors offset

	# The boot header has the size of the set-up code, and where the payload is after that.
	sectors=$(od -An -tu1 -j $((0x1f1)) -N 1 "$packed")
	offset=$(od -An -tu4 -j $((0x248)) -N 4 "$packed")
	tail -c +$(((sectors + 1) * 512 + offset + 1)) "$packed" >payload
	xz --decompress --single-stream <payload >image/kernel
}

keep_modules() {
	local modules=lib/modules/$release

	(cd package && cp -r --parents "$modules"/modules.* "${KEPT[@]/#/$modules/kernel/}" ../image)
	depmod -b image "$release"
}

make_initramfs() {
	local module count=10

	mkdir -p initramfs/{bin,modules,host}
	cp /bin/busybox initramfs/bin
	cp "$here/init.sh" initramfs/init
	# Numbered, so that each is loaded after those that it needs.
	modprobe -d image -S "$release" --show-depends -a "${EARLY[@]}" |
		awk '$1 == "insmod" && !seen[$2]++ { sub(/.*\/lib\/modules\//, ""); print $1 }' |
		while read -r module; do
			cp "image/lib/modules/$module" "initramfs/modules/$((count++))-${module##*/}"
		done
	(cd initramfs && find . | busybox cpio -o -H newc 2>/dev/null) >image/initramfs
}

PATH=$PATH:/usr/sbin:/sbin
cache=$(realpath -m "${VM_CACHE:-$here/../../build-vm}")
# Named for what makes it, so that a change here never alters an image that a VM is using.
image=$cache/$(cat "$here/image.sh" "$here/init.sh" | sha256sum | cut -c 1-12)

if [[ ! -d $image ]]; then
	mkdir -p "$cache"
	exec 9<"$cache"
	flock 9
fi
if [[ ! -d $image ]]; then
	scratch=$(mktemp -d "$cache/making.XXXXXX")
	trap 'rm -rf "$scratch"' EXIT
	cd "$scratch"
	mkdir image
	download
	release=$(ls package/lib/modules)
	unpack_kernel
	keep_modules
	make_initramfs
	mv image "$image"
fi
echo "$image"
