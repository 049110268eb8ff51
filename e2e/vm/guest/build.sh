#!/usr/bin/env bash
# build.sh KUBERNETES_BIN IMAGE builds the guest: Debian 12 with GRUB, sshd, containerd, the kubelet, cloud-init and
# Ignition. It knows nothing of Millwright. root/ holds what differs from Debian's packages.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
kubernetes=$(realpath "$1")
image=$(realpath -m "$2")

# In namespaces of its own and in memory, so that an interrupted build leaves no mount, process or file.
if [ $$ != 1 ]; then
  exec unshare --mount --pid --fork --kill-child --mount-proc "$0" "$kubernetes" "$image"
fi
trap 'exit 1' INT TERM
mount -t tmpfs scratch /mnt
cd /mnt
export TMPDIR=/mnt
umask 022

packages=(
  systemd-sysv udev dbus linux-image-cloud-amd64 busybox-static zstd grub2-common grub-pc-bin
  iproute2 iptables openssh-server containerd containernetworking-plugins cloud-init ignition
)
# The initramfs is made once, below, when root/ is in place.
INITRD=No mmdebstrap --quiet --variant=minbase --include="${packages[*]}" \
  --aptopt="$(apt-config dump Acquire::Check-Valid-Until Acquire::http Acquire::Retries; echo 'Acquire::Languages "none";')" \
  --dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/'{doc,locale,man}'/*' bookworm tree

cp -R "$here/root/." tree
install "$kubernetes"/kube{adm,let} tree/usr/bin
# With no machine ID a boot is a first boot. The hostname and the resolver are this machine's.
rm -f tree/etc/{machine-id,hostname,resolv.conf} tree/var/lib/dbus/machine-id
touch tree/etc/resolv.conf
echo '127.0.0.1 localhost' >tree/etc/hosts
ssh-keygen -q -t ed25519 -N '' -C test -f key
install -D -m 600 key.pub tree/root/.ssh/authorized_keys

release=$(ls tree/lib/modules)
TMPDIR=/tmp chroot tree mkinitramfs -o "/boot/initrd.img-$release" "$release"
chroot tree systemctl --quiet enable systemd-networkd kubelet
# These would wait for a key press, or only take time.
chroot tree systemctl --quiet mask systemd-firstboot ldconfig e2scrub_reap getty@tty1 getty-static \
  apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer fstrim.timer

# grub-install and update-grub need a block device, so this writes what they would. The guest can run both.
mkdir -p tree/boot/grub
cp -R tree/usr/lib/grub/i386-pc tree/boot/grub
chroot tree grub-mkimage --format i386-pc --prefix '(,msdos1)/boot/grub' --output /boot/grub/i386-pc/core.img biosdisk ext2 part_msdos
# shellcheck source=root/etc/default/grub
arguments=$(. tree/etc/default/grub && echo "$GRUB_CMDLINE_LINUX $GRUB_CMDLINE_LINUX_DEFAULT")
printf '%s\n' "linux /boot/vmlinuz-$release root=/dev/vda1 ro $arguments" "initrd /boot/initrd.img-$release" boot >tree/boot/grub/grub.cfg

cat tree/boot/grub/i386-pc/{boot,core}.img >disk
truncate --size 4G disk
echo '1MiB,,L,*' | sfdisk --quiet --wipe never disk
mkfs.ext4 -q -F -E offset=$((1 << 20)),nodiscard -d tree disk 4095M
qemu-img convert -f raw -O qcow2 disk disk.qcow2

cp key tree/bin/busybox "$(dirname "$image")"
mv disk.qcow2 "$image"
