#!/bin/busybox sh
# shellcheck shell=dash
# The initramfs's one program: it mounts the host's files, and hands over to guest.sh among them.
set -e

for module in /modules/*; do
	busybox insmod "$module"
done
options=trans=virtio,version=9p2000.L,msize=512000
busybox mkdir /memory /machine
busybox mount -t 9p -o "$options,ro,cache=loose" host /host
busybox mount -t tmpfs -o mode=755 tmpfs /memory
busybox mkdir /memory/root /memory/root-work /memory/tmp /memory/tmp-work
# guest.sh copies some of the host's files into this, and then makes it read-only.
busybox mount -t overlay -o lowerdir=/host,upperdir=/memory/root,workdir=/memory/root-work \
	overlay /machine
cd /machine
busybox mount -t proc proc proc
busybox mount -t sysfs sysfs sys
busybox mount -t devtmpfs devtmpfs dev
busybox mount -t tmpfs -o mode=755 tmpfs run
busybox mkdir -p dev/pts dev/shm run/vm/job
busybox mount -t devpts devpts dev/pts
busybox mount -t tmpfs tmpfs dev/shm
busybox ln -s /proc/self/fd dev/fd
busybox ln -s fd/0 dev/stdin
busybox ln -s fd/1 dev/stdout
busybox ln -s fd/2 dev/stderr

# The checkout may be in the host's /tmp, so that stays in sight beneath what the guest writes.
busybox chmod 1777 /memory/tmp
busybox mount -t overlay -o lowerdir=/host/tmp,upperdir=/memory/tmp,workdir=/memory/tmp-work \
	overlay tmp

# Not cached, so that the host sees output as it is written.
busybox mount -t 9p -o "$options" job run/vm/job
exec busybox switch_root /machine /bin/bash /run/vm/job/start
