#!/bin/bash
# Makes a minimal Debian root from the host's own archive. in-root.sh runs commands in it.
#
#   debian-root.sh SUITE FOLDER [PACKAGE]...
#
# If FOLDER was made from the same words it is kept as it is, so work in a copy to use it as a cache.
# The root's policy-rc.d lets no package start a service; remove that from a root that is to boot.
set -euo pipefail
export PATH=$PATH:/usr/sbin:/sbin
umask 022

fail() {
    echo "$*" >&2
    exit 1
}

(($# >= 2)) || fail "usage: $0 SUITE FOLDER [PACKAGE]..."
((EUID == 0)) || fail "Making a Debian root needs root: run this with sudo."

suite=$1
root=$(realpath --canonicalize-missing "$2")
packages=${*:3}
scripts=$(dirname "$(realpath "$0")")
stamp=.debian-root

[[ $(cat "$root/$stamp" 2>/dev/null) != "$suite $packages" ]] || exit 0
[[ -f $root/$stamp || -z $(ls -A "$root" 2>/dev/null) ]] ||
    fail "$root holds files that this script did not make; give a new folder."
command -v mmdebstrap >/dev/null || "$scripts/install-packages.sh" root

mkdir -p "$(dirname "$root")"
work=$(mktemp -d "$root.XXXXXX")
trap 'rm -rf --one-file-system "$work"' EXIT

echo "Making a Debian $suite root in $root."
mapfile -t sources < <("$scripts/host-settings.sh" sources "$suite")
"$scripts/host-settings.sh" apt >"$work/apt.conf"
unshare --mount --propagation private \
    mmdebstrap --quiet --mode=root --variant=minbase --format=directory \
    ${packages:+--include="$packages"} \
    --aptopt="$work/apt.conf" \
    --aptopt='Dir::Etc::netrc "/etc/apt/auth.conf"' \
    --aptopt='Dir::Etc::netrcparts "/etc/apt/auth.conf.d"' \
    --aptopt='APT::Sandbox::User "root"' \
    "$suite" "$work/root" "${sources[@]}"

rm "$work/root/etc/apt/apt.conf.d/99mmdebstrap"
sed -i -E 's#://[^/@]*@#://#' "$work/root/etc/apt/sources.list"
printf '#!/bin/sh\nexit 101\n' >"$work/root/usr/sbin/policy-rc.d"
chmod 755 "$work/root/usr/sbin/policy-rc.d"
echo "$suite $packages" >"$work/root/$stamp"

rm -rf --one-file-system "$root"
mv "$work/root" "$root"
