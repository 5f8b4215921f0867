#!/bin/bash
# Runs a command in a root that debian-root.sh made, with the host's network, apt and npm settings.
#
#   in-root.sh [--bind HOST_PATH PATH | --read-only HOST_PATH PATH]... FOLDER COMMAND...
#
# Its mounts and processes are in namespaces of their own, and end with the command.
set -euo pipefail
export PATH=$PATH:/usr/sbin:/sbin
umask 022

if ((EUID != 0)); then
    echo "Entering a root needs root: run this with sudo." >&2
    exit 1
fi
if (($$ != 1)); then
    exec unshare --mount --propagation private --pid --kill-child "$0" "$@"
fi

binds=()
while [[ ${1:-} == --bind || ${1:-} == --read-only ]]; do
    binds+=("$1" "${2:?give the path on the host}" "${3:?give the path in the root}")
    shift 3
done
root=$(realpath --canonicalize-existing "${1:?give the root}")
: "${2:?give a command}"
shift

bind() {
    local mode=rw
    [[ $1 == --bind ]] || mode=ro
    if [[ -d $2 ]]; then
        mkdir -p "$root$3"
    elif [[ ! -e $root$3 ]]; then
        install -D -m 644 /dev/null "$root$3"
    fi
    mount --bind -o "$mode" "$2" "$root$3"
}

mount_system() {
    mount --bind "$root" "$root"
    mount -t proc proc "$root/proc"
    mount --rbind /sys "$root/sys"
    mount --rbind /dev "$root/dev"
    mount -t tmpfs -o mode=755 tmpfs "$root/run"

    # Servers inside and outside must agree on who has which ids.
    install -d -m 755 /run/hutch
    bind --bind /run/hutch /run/hutch
}

hand_in_settings() {
    local path name registry
    for path in /etc/resolv.conf /etc/hosts /etc/apt/auth.conf{,.d} /usr/local/share/ca-certificates; do
        [[ ! -e $path ]] || bind --read-only "$path" "$path"
    done

    "$(dirname "$0")/host-settings.sh" apt >"$root/run/apt.conf"
    variables+=(APT_CONFIG=/run/apt.conf)

    path=${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}
    if [[ -f $path ]]; then
        cp "$path" "$root/run/ca.crt"
        echo 'Acquire::https::CaInfo "/run/ca.crt";' >>"$root/run/apt.conf"
        variables+=({SSL_CERT_FILE,NODE_EXTRA_CA_CERTS,npm_config_cafile}"=/run/ca.crt")
    fi
    if registry=$(npm config get registry 2>/dev/null); then
        variables+=("npm_config_registry=$registry")
    fi
    for name in http_proxy https_proxy no_proxy TERM; do
        [[ -z ${!name:-} ]] || variables+=("$name=${!name}")
    done
}

variables=(HOME=/root LANG=C.UTF-8 DEBIAN_FRONTEND=noninteractive
    PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin)
mount_system
hand_in_settings
for ((i = 0; i < ${#binds[@]}; i += 3)); do
    bind "${binds[@]:i:3}"
done

# Not chroot, in which the kernel refuses user namespaces.
mkdir "$root/run/host"
pivot_root "$root" "$root/run/host"
cd /
hash -r
umount --lazy /run/host

# As process 1 this shell reaps orphans, and passes on the signals that would otherwise be ignored.
env --ignore-environment --default-signal "${variables[@]}" "$@" <&0 &
trap 'kill $!' TERM INT HUP
while kill -0 $! 2>/dev/null; do
    wait $! || true
done
wait $!
