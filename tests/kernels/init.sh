#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process. It leaves the initramfs, in which pivot_root, and so T1, cannot work.
# The root is an empty disk with the host's programs mounted in it.
set -eu
/bin/busybox --install -s /bin
for module in /modules/*; do
    insmod "$module"
done
mkdir -p /dev /disk /job
mount -t devtmpfs dev /dev
mount -t ext4 -o nobarrier /dev/vda /disk

cd /disk
mkdir -p dev proc sys run root home job tmp var/tmp
chmod 1777 tmp var/tmp
ln -s usr/bin usr/sbin usr/lib usr/lib64 .
ln -s ../run var/run
mount --move /dev dev
mkdir dev/pts dev/shm
ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin
ln -s fd/1 dev/stdout
ln -s fd/2 dev/stderr
mount -t proc proc proc
mount -t sysfs sys sys
mount -t devpts -o gid=5,mode=620,ptmxmode=000 pts dev/pts
mount -t tmpfs shm dev/shm

# Landlock's rules are on inodes, which 9p keeps only with cache=loose.
options=trans=virtio,version=9p2000.L,msize=512000
mount -t 9p -o "$options" job job
while read -r tag path; do
    mkdir -p ".$path"
    mount -t 9p -o "$options,ro,cache=loose" "$tag" ".$path"
done <job/shares

# When the script ends, the kernel panics, which ends qemu.
exec switch_root /disk /bin/sh /job/script
