#!/bin/busybox sh
# shellcheck shell=dash
# The initramfs's one program: it mounts the host's files, and hands over to guest.sh among them.
set -e

for module in /modules/*; do
	busybox insmod "$module"
done
options=trans=virtio,version=9p2000.L,msize=512000
busybox mount -t 9p -o "$options,ro,cache=loose" host /host
cd /host
busybox mount -t proc proc proc
busybox mount -t sysfs sysfs sys
busybox mount -t devtmpfs devtmpfs dev
busybox mount -t tmpfs -o mode=755 tmpfs run
busybox mkdir -p dev/pts dev/shm run/vm/job run/vm/tmp run/vm/work
busybox mount -t devpts devpts dev/pts
busybox mount -t tmpfs tmpfs dev/shm
busybox ln -s /proc/self/fd dev/fd
busybox ln -s fd/0 dev/stdin
busybox ln -s fd/1 dev/stdout
busybox ln -s fd/2 dev/stderr

# The checkout may be in the host's /tmp, so that stays in sight beneath what the guest writes.
busybox chmod 1777 run/vm/tmp
busybox mount -t overlay -o lowerdir=tmp,upperdir=run/vm/tmp,workdir=run/vm/work overlay tmp

# Not cached, so that the host sees output as it is written.
busybox mount -t 9p -o "$options" job run/vm/job
exec busybox switch_root /host /bin/bash /run/vm/job/start
