#!/bin/bash
# Runs a command in this checkout, in a virtual machine with Debian's kernel, which has project
# quotas and cgroup v2. The machine has one emulated CPU and no network, and keeps no change.
#
#     sudo tests/quotas/vm.sh FOLDER node --test tests/quotas/hard.test.js
#
# Its disks are made in FOLDER at the first run. Run `make` first, on Debian for x86-64.
set -euo pipefail
(($# >= 2)) || { echo "usage: $0 FOLDER COMMAND..." >&2 && exit 2; }
folder=$(realpath -m "$1")
shift
cd "$(dirname "$0")/../.."

libraries() {
    ldd build/bin/hutch build/libexec/hutch/hutch-{worker,clerk,supervisor,porter,relay} |
        awk '/=>/ { print "*/" $1 }' | sort -u | xargs dpkg-query --search | cut -d: -f1 | sort -u
}

make_disks() {
    local packages=(linux-image-amd64 systemd-sysv dbus udev nginx redis-server nodejs xfsprogs
        btrfs-progs busybox-static git e2fsprogs procps curl openssl sqlite3 python3 iproute2 tzdata ca-certificates)
    mapfile -t -O ${#packages[@]} packages < <(libraries)
    local suite mirror
    # shellcheck disable=SC2016 # the field is apt's, not the shell's
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
    suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)

    rm -rf --one-file-system "$folder/root"
    unshare --mount mmdebstrap --variant=apt --include="${packages[*]}" "$suite" "$folder/root" "$mirror"
    systemctl --root="$folder/root" disable nginx redis-server
    mkdir "$folder"/root/{checkout,job,var/lib/hutch-images}
    cat >"$folder/root/etc/fstab" <<'END'
/dev/vdb /var/lib/hutch-images ext4 defaults
checkout /checkout 9p ro,trans=virtio,cache=loose,msize=512000
job /job 9p trans=virtio
END
    cp -L "$folder"/root/{vmlinuz,initrd.img} "$folder"
    mkfs.ext4 -qF -d "${HUTCH_IMAGE_DIR:-/var/lib/hutch-images}" "$folder/images.ext4" 16G
    mkfs.ext4 -qF -d "$folder/root" "$folder/draft.ext4" 16G
    rm -rf --one-file-system "$folder/root"
    mv "$folder"/{draft,root}.ext4
}

mkdir -p "$folder/job"
[[ -f $folder/root.ext4 ]] || make_disks

echo 1 >"$folder/job/status"
echo "cd /checkout && ${*@Q} 2>&1 | cat >/dev/ttyS1; echo \${PIPESTATUS[0]} >/job/status" \
    >"$folder/job/run"
boot='root=/dev/vda rw console=ttyS0 quiet mitigations=off panic=-1 systemd.run="/bin/bash /job/run"'
boot+=' systemd.run_success_action=poweroff-force systemd.run_failure_action=poweroff-force'

TMPDIR=$folder qemu-system-x86_64 -accel tcg -cpu max -smp 1 -m 4G -nic none -nodefaults \
    -display none -no-reboot -pidfile "$folder/pid" \
    -serial "file:$folder/console.log" -serial stdio \
    -kernel "$folder/vmlinuz" -initrd "$folder/initrd.img" -append "$boot" \
    -drive "file=$folder/root.ext4,format=raw,if=virtio,snapshot=on" \
    -drive "file=$folder/images.ext4,format=raw,if=virtio,snapshot=on" \
    -virtfs "local,path=$PWD,mount_tag=checkout,security_model=none,readonly=on" \
    -virtfs "local,path=$folder/job,mount_tag=job,security_model=none" </dev/null
exit "$(<"$folder/job/status")"
