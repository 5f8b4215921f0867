#!/bin/bash
# Builds a sandbox image from a recipe folder (`packages` and `setup.sh`) with mmdebstrap.
#
#   build-image.sh [--refresh] RECIPE_DIR IMAGE_DIR
#
# The result is IMAGE_DIR/builds/<id>/rootfs, and IMAGE_DIR/<name> becomes a link to that build.
# A build never changes once it is linked: sandboxes keep the one they were created on.
set -euo pipefail
export PATH=$PATH:/usr/sbin:/sbin
umask 022

readonly suite=trixie

refresh=false
if [[ ${1:-} == --refresh ]]; then
    refresh=true
    shift
fi
recipe=$(realpath "${1:?give the recipe folder}")
images=${2:?give the image folder}
name=$(basename "$recipe")

# The host's own Debian archive with this label, if it has one.
host_mirror() {
    # shellcheck disable=SC2016 # the fields are apt's, not the shell's
    apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Label: $1" | sed -n 1p
}

# With no Debian archive among the host's sources this prints nothing, and mmdebstrap picks one.
sources() {
    local main security
    main=$(host_mirror Debian)
    security=$(host_mirror Debian-Security)
    [[ -n $main ]] || return 0
    echo "deb $main $suite main"
    [[ -z $security ]] || echo "deb $security $suite-security main"
}

# The host's proxy, CA and login settings. They serve the build and are removed from the image.
host_apt_options() {
    apt-config dump | grep -E '^Acquire::https?::' || true
    echo 'Dir::Etc::netrc "/etc/apt/auth.conf";'
    echo 'Dir::Etc::netrcparts "/etc/apt/auth.conf.d";'
}

if ((EUID != 0)); then
    echo "Building an image needs root: run this with sudo." >&2
    exit 1
fi

# Layers hold set-id files with ids relative to a sandbox, so only root may enter.
install -d -m 0700 "$images" "$images/builds"
exec {lock}<"$images"
flock "$lock"

digest=$(cat "$recipe/packages" "$recipe/setup.sh" | sha256sum | cut -c1-16)
if ! $refresh && [[ $(cat "$images/$name/recipe" 2>/dev/null) == "$digest" ]]; then
    exit 0
fi

work=$images/builds/.partial
rm -rf --one-file-system "$work"
mkdir "$work"
trap 'rm -rf --one-file-system "$work"' EXIT

echo "Building the sandbox image '$name'. This takes a few minutes, once."
mapfile -t mirrors < <(sources)
host_apt_options >"$work/apt.conf"
# shellcheck disable=SC2016 # "$1" is the new root, given by mmdebstrap
env -i PATH="$PATH" TERM="${TERM:-dumb}" LANG=C.UTF-8 \
    ${http_proxy:+http_proxy="$http_proxy"} ${https_proxy:+https_proxy="$https_proxy"} \
    ${no_proxy:+no_proxy="$no_proxy"} ${SSL_CERT_FILE:+SSL_CERT_FILE="$SSL_CERT_FILE"} \
    RECIPE="$recipe" \
    unshare --mount --propagation private \
    mmdebstrap --mode=root --variant=minbase --format=directory \
    --include="$(sed 's/#.*//' "$recipe/packages" | xargs | tr ' ' ,)" \
    --aptopt="$work/apt.conf" \
    --aptopt='APT::Sandbox::User "root"' \
    --dpkgopt='path-exclude=/usr/share/doc/*' \
    --dpkgopt='path-include=/usr/share/doc/*/copyright' \
    --dpkgopt='path-exclude=/usr/share/locale/*' \
    --customize-hook='chroot "$1" sh -s <"$RECIPE/setup.sh"' \
    "$suite" "$work/rootfs" "${mirrors[@]}"

rm "$work/apt.conf" "$work/rootfs/etc/apt/apt.conf.d/99mmdebstrap"
sed -i -E 's#://[^/@]*@#://#' "$work/rootfs/etc/apt/sources.list"
find "$work/rootfs/dev" -mindepth 1 -delete

id=$name-$(date -u +%Y%m%dT%H%M%SZ)-${digest:0:8}
echo "$digest" >"$work/recipe"
du --summarize --block-size=1 "$work/rootfs" | cut -f1 >"$work/size"
echo 1 >"$work/format"
sync --file-system "$work"
mv "$work" "$images/builds/$id"
ln -sfn "builds/$id" "$images/.link"
mv -T "$images/.link" "$images/$name"
echo "Built $id."
