#!/bin/bash
# Runs a command with only loopback, with no /dev/kvm, which Lima would take even if it is broken,
# and as nobody, since Lima refuses root. It needs user, network and mount namespaces of its own.
set -euo pipefail

busybox ip link set lo up
mount -t tmpfs dev /mnt
for device in null zero random urandom tty; do
	touch /mnt/$device
	mount --bind /dev/$device /mnt/$device
done
ln -s /proc/self/fd /mnt/fd
mount --rbind /mnt /dev
exec unshare --map-user=65534 --map-group=65534 "$@"
