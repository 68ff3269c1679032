#!/usr/bin/env bash
# Builds the virtual machine in a folder: `disk` (Debian 12, with the users ann and ben), `kernel` and `initrd`.
# It needs root. usage: tests/vm/image.sh DIR
set -euo pipefail
out=$1
root=$(mktemp -d)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"

# fuse3 and rsync are what the package depends on: the machine has no network to fetch them from.
packages=linux-image-amd64,systemd-sysv,udev,dbus-user-session,libpam-systemd,login,procps,sudo,busybox-static
packages+=,fuse3,rsync,bubblewrap
INITRD=No mmdebstrap --quiet --variant=apt --include="$packages" bookworm "$root"

echo vm >"$root/etc/hostname"
echo '127.0.0.1 localhost vm' >"$root/etc/hosts"
echo 'share /share 9p trans=virtio,version=9p2000.L,msize=512000 0 0' >"$root/etc/fstab"
mkdir "$root/share"
for user in ann ben; do
  chroot "$root" useradd --create-home --shell /bin/bash --password '' "$user"
done
chroot "$root" passwd --quiet --delete root
echo 'ann ALL=(ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/ann"
chroot "$root" systemctl --quiet enable serial-getty@ttyS{1,2}
# Emulation is slow, and none of these bears on the tests.
chroot "$root" systemctl --quiet mask getty@tty1 getty-static serial-getty@ttyS0 ldconfig modprobe@drm \
  systemd-{pstore,random-seed,journal-catalog-update,update-done} {apt-daily,apt-daily-upgrade,dpkg-db-backup,e2scrub_all,fstrim}.timer \
  e2scrub_reap dev-{hugepages,mqueue}.mount sys-kernel-{config,debug,tracing}.mount

# Debian's own initrd takes longer than the rest of the boot. This one loads what the root disk needs.
version=$(ls "$root/lib/modules")
early=$root/tmp/initrd
mkdir -p "$early"/{dev,root}
cp "$root/bin/busybox" "$early/"
{
  echo '#!/busybox sh'
  chroot "$root" modprobe --all --set-version "$version" --show-depends virtio_pci virtio_blk crc32c_generic ext4 9pnet_virtio 9p |
    awk '$1 == "insmod" && !/intel/ && !seen[$2]++ { print $2 }' | while read -r module; do
    cp "$root$module" "$early/"
    echo "/busybox insmod /${module##*/}"
  done
  echo '/busybox mount -t devtmpfs dev /dev; /busybox mount -t ext4 /dev/vda /root; exec /busybox switch_root /root /sbin/init'
} >"$early/init"
chmod +x "$early/init"
mkdir -p "$out"
chroot "$root" sh -c 'cd /tmp/initrd && busybox find . | busybox cpio -o -H newc' >"$out/initrd"
rm -r "$early"

install -m 644 "$root/boot/vmlinuz-$version" "$out/kernel"
rm -f "$out/disk"
mke2fs -q -t ext4 -E lazy_itable_init=0 -d "$root" "$out/disk" 3G
