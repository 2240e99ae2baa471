#!/bin/bash
# Builds in FOLDER, unless they are there, a cloud image like Debian's and the packages that provisioning adds to it.
# Usage: prepare.sh FOLDER
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

readonly stock=linux-image-cloud-amd64,initramfs-tools,grub-cloud-amd64,systemd-sysv,udev,dbus,libpam-systemd,systemd-resolved,\
systemd-timesyncd,cloud-init,netplan.io,iproute2,openssh-server,sudo,ca-certificates,e2fsprogs,apparmor,apt-utils

# build STOCK ADDED
build() {
	local root=/mnt/root
	mount -t tmpfs -o mode=0755,size=4G scratch /mnt
	# shellcheck disable=SC2016 # mmdebstrap gives each hook the root as $1
	(cd /mnt && TMPDIR=/mnt ADDED=$2 mmdebstrap --quiet --mode=unshare --variant=minbase --include="$1" \
		--customize-hook='APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get install --quiet=2 --download-only $ADDED' \
		--customize-hook='mkdir "$1/packages" && mv "$1"/var/cache/apt/archives/*.deb "$1/packages"' trixie $root)
	chroot $root sh -c 'cd /packages && apt-ftparchive packages . >Packages'
	rm -rf packages
	mv $root/packages .

	rm -f $root/etc/ssh/ssh_host_* $root/etc/apt/sources.list.d/*
	echo 'deb [trusted=yes] http://packages.test/ ./' >$root/etc/apt/sources.list
	echo 'apt: {preserve_sources_list: true}' >$root/etc/cloud/cloud.cfg.d/test.cfg
	: >$root/etc/machine-id
	echo 'LABEL=cloud / ext4 defaults 0 1' >$root/etc/fstab
	ln -sf ../run/systemd/resolve/stub-resolv.conf $root/etc/resolv.conf
	systemctl --quiet --root $root enable systemd-networkd.service
	printf '%s\n' 'linux /vmlinuz root=LABEL=cloud ro console=ttyS0 quiet' 'initrd /initrd.img' boot >$root/boot/early.cfg
	chroot $root grub-mkimage -O i386-pc -p '(hd0,msdos1)/boot/grub' -c /boot/early.cfg -o /boot/core.img biosdisk part_msdos ext2 linux boot

	# One partition of 2 GiB, from the second MiB on.
	{
		head -c 446 $root/usr/lib/grub/i386-pc/boot.img
		printf '\200\0\0\0\203\0\0\0\0\10\0\0\0\0\100\0'
		head -c 48 /dev/zero
		printf '\125\252'
		cat $root/boot/core.img
	} >/mnt/disk
	truncate --size 2049M /mnt/disk
	mke2fs -q -F -t ext4 -L cloud -E offset=1048576,nodiscard -d $root /mnt/disk 2G
	qemu-img convert -O qcow2 /mnt/disk cloud.tmp
	chmod -R a+rX packages cloud.tmp
	mv cloud.tmp cloud.qcow2
}

added=$(sed -e '/^#/d' -e '/initramfs/d' -e s/ARCH/amd64/ "$(dirname "$0")/../../lima/guest/rootfs/recipe/packages")
mkdir -p "$1"
cd "$1"
if [[ ! -e cloud.qcow2 || $(cat added 2>/dev/null) != "$added" ]]; then
	unshare=(unshare --mount --pid --fork --kill-child --mount-proc)
	((EUID == 0)) || unshare+=(--map-root-user --map-auto)
	"${unshare[@]}" bash -euc "$(declare -f build); build \"\$0\" \"\$1\"" "$stock" "$added"
	echo "$added" >added
fi
