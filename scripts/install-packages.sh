#!/bin/bash
# Installs the Debian packages that are missing for `build` (and serving), `test`, `bench` or `lint`.
set -euo pipefail

build=(
    gcc libc6-dev mmdebstrap debian-archive-keyring nginx redis-server
    libfcgi-dev libjansson-dev libseccomp-dev libcap-dev libhiredis-dev libsqlite3-dev
    libevent-dev libssl-dev libcurl4-openssl-dev libinih-dev libunistring-dev nettle-dev tzdata
    libjwt-dev libwslay-dev
    libarchive-dev libacl1-dev liblzma-dev libzstd-dev liblz4-dev libbz2-dev zlib1g-dev
)
test=(libcmocka-dev clang libclang-rt-dev curl openssl sqlite3 git python3 bsdutils
    iproute2 e2fsprogs xfsprogs btrfs-progs busybox-static zstd prometheus chromium)
bench=(runc bubblewrap runsc hyperfine wrk)
lint=(clang-format clang-tidy shellcheck black flake8 mypy libcmocka-dev)

case ${1:-} in
build) wanted=("${build[@]}") ;;
test) wanted=("${test[@]}") ;;
bench) wanted=("${bench[@]}") ;;
lint) wanted=("${lint[@]}") ;;
*) echo "usage: $0 build|test|bench|lint" >&2 && exit 2 ;;
esac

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
"${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}"

# Hutch and its tests run their own servers. System-wide ones that nobody asked for should not listen.
# In a chroot systemd is not running, but would start them at the next boot.
for package in "${missing[@]}"; do
    if [[ $package =~ ^(nginx|redis-server|prometheus)$ ]] && command -v systemctl >/dev/null; then
        "${as_root[@]}" systemctl disable "$package"
        [[ ! -d /run/systemd/system ]] || "${as_root[@]}" systemctl stop "$package"
    fi
done
