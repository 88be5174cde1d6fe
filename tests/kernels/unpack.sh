#!/bin/bash
# unpack.sh FOLDER METAPACKAGE [SUITE]
# Leaves Debian's kernel and an initramfs for it in FOLDER. Installs nothing.
# With a SUITE, the kernel comes from that part of the machine's Debian mirror.
set -euo pipefail
folder=$1 metapackage=$2 suite=${3-}
init=$(realpath "$(dirname "$0")/init.sh")
PATH=$PATH:/usr/sbin:/sbin

rm -rf "$folder"
mkdir -p "$folder"/{initramfs/{bin,modules},package,apt/lists/partial}
cd "$folder"
apt=(-o APT::Sandbox::User="$(id -un)")
if [[ $suite ]]; then
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" \
        >apt/sources.list
    apt+=(-o Dir::Etc::SourceList="$PWD/apt/sources.list" -o Dir::Etc::SourceParts=/dev/null
        -o Dir::State::Lists="$PWD/apt/lists" -o Dir::Cache="$PWD/apt")
    apt-get -qq "${apt[@]}" update
fi

# Prints those of a package's dependencies that match a pattern.
dependencies() {
    apt-cache "${apt[@]}" depends "$1" | awk -v name="^$2" '$1 == "Depends:" && $2 ~ name { print $2 }'
}

if ! package=$(dependencies "$metapackage" linux-image-) || [[ -z $package ]]; then
    echo "apt offers no kernel through $metapackage." \
        "This needs Debian 12's sources, security among them, and apt-get update." >&2
    exit 1
fi
release=${package#linux-image-}
# A newer kernel has its image and its modules in packages of their own.
mapfile -t parts < <(dependencies "$package" 'linux-(base|binary|modules)-[0-9]')
apt-get -qq "${apt[@]}" download "$package" "${parts[@]}"

# The guests need none of the largest drivers.
for archive in ./*.deb; do
    dpkg-deb --fsys-tarfile "$archive" | tar -x -C package \
        --exclude='*/kernel/'{sound,drivers/{gpu,infiniband,media,net,scsi,usb}}
done
[[ -d package/lib ]] || ln -s usr/lib package

depmod -b package "$release"
modprobe -d package -S "$release" -C /dev/null --show-depends -a virtio_pci virtio_blk \
    9pnet_virtio 9p crypto-crc32c ext4 overlay unix_diag tcp_diag |
    awk '$1 == "insmod" && !/crc32c-intel/ && !seen[$2]++ { print $2 }' | nl -nrz |
    while read -r order module; do
        xz -dcf "$module" >"initramfs/modules/$order.ko"
    done
cp "$(command -v busybox)" initramfs/bin
cp "$init" initramfs/init
(cd initramfs && find . | busybox cpio -o -H newc -R 0:0) >initrd

mv "$(find package -type f -name 'vmlinuz*')" vmlinuz
touch vmlinuz
rm -rf package initramfs apt ./*.deb
