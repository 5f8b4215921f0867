#!/bin/bash
# Installs the Debian packages of one list in packages/ that are missing. `build` also serves.
set -euo pipefail

lists=$(dirname "$0")/packages
[[ -f $lists/${1:-} ]] || { echo "usage: $0 LIST, which is a file in $lists" >&2 && exit 2; }
mapfile -t wanted < <(xargs --max-args=1 <"$lists/$1")

# A Node from elsewhere serves as well, and Debian's would conflict with it.
if ! command -v npm >/dev/null; then
    wanted+=(nodejs npm)
fi

if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu, so see to the equivalents of: ${wanted[*]}" >&2
    exit 0
fi

# shellcheck disable=SC2016 # the fields are dpkg's, not the shell's
installed=$(dpkg-query --show --showformat='${db:Status-Status} ${Package}\n' "${wanted[@]}" \
    2>/dev/null || true)
missing=()
for package in "${wanted[@]}"; do
    grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
done
((${#missing[@]} > 0)) || exit 0

as_root=(env DEBIAN_FRONTEND=noninteractive)
((EUID == 0)) || as_root=(sudo "${as_root[@]}")

echo "Installing ${missing[*]}"
"${as_root[@]}" apt-get update -qq

# Or the package would make a system-wide cluster, and start it.
if [[ " ${missing[*]} " == *" postgresql "* ]]; then
    setting=/etc/postgresql-common/createcluster.d/hutch-tests.conf
    "${as_root[@]}" mkdir -p "${setting%/*}"
    echo 'create_main_cluster = false' | "${as_root[@]}" tee "$setting" >/dev/null
    trap '"${as_root[@]}" rm "$setting"' EXIT
fi
"${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}"

# Hutch and its tests run their own servers. System-wide ones that nobody asked for should not listen.
# In a chroot systemd is not running, but would start them at the next boot.
for package in "${missing[@]}"; do
    if [[ $package =~ ^(nginx|redis-server|prometheus)$ ]] && command -v systemctl >/dev/null; then
        "${as_root[@]}" systemctl disable "$package"
        [[ ! -d /run/systemd/system ]] || "${as_root[@]}" systemctl stop "$package"
    fi
done
