#!/bin/bash
# Builds a sandbox image from a recipe folder with mmdebstrap. See docs/images.md.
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
tools=$(dirname "$(realpath "$0")")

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

short_hash() {
    sha256sum | cut -c1-8
}

# Whether the image's digest begins with this.
is_current() {
    ! $refresh && [[ $(cat "$images/$name/recipe" 2>/dev/null) == "$1"* ]]
}

if ((EUID != 0)); then
    echo "Building an image needs root: run this with sudo." >&2
    exit 1
fi

# Layers hold set-id files with ids relative to a sandbox, so only root may enter.
install -d -m 0700 "$images" "$images/builds"
exec {lock}<"$images"
flock "$lock"

debian_digest=$(find "$recipe" -maxdepth 1 -type f ! -name extensions ! -name '*.vsix' -print0 |
    LC_ALL=C sort -z | xargs -0 cat | short_hash)
code_server=$("$tools/code-server.sh" describe "$recipe")
digest=$debian_digest$(short_hash <<<"$code_server")
if is_current "$digest"; then
    exit 0
fi

work=$images/builds/.partial
rm -rf --one-file-system "$work"
mkdir "$work"
trap 'rm -rf --one-file-system "$work"' EXIT

# This comes first, so that while it fails each `make run` tries it again, and builds nothing.
if [[ -n $code_server ]]; then
    echo "Fetching code-server."
    if ! "$tools/code-server.sh" fetch "$recipe" "$work/code-server"; then
        echo "Going on without that code-server. CODE_SERVER=none stops the attempts." >&2
        rm -rf "$work/code-server"
        digest=$debian_digest$(short_hash <<<"")
        ! is_current "$debian_digest" || exit 0
    fi
fi

echo "Building the sandbox image '$name'. This takes a few minutes, once."
mapfile -t mirrors < <(sources)
host_apt_options >"$work/apt.conf"
# shellcheck disable=SC2016 # "$1" is the new root, given by mmdebstrap
env -i PATH="$PATH" TERM="${TERM:-dumb}" LANG=C.UTF-8 \
    ${http_proxy:+http_proxy="$http_proxy"} ${https_proxy:+https_proxy="$https_proxy"} \
    ${no_proxy:+no_proxy="$no_proxy"} ${SSL_CERT_FILE:+SSL_CERT_FILE="$SSL_CERT_FILE"} \
    RECIPE="$recipe" TOOLS="$tools" \
    unshare --mount --propagation private \
    mmdebstrap --mode=root --variant=minbase --format=directory \
    --include="$(sed 's/#.*//' "$recipe/packages" | xargs | tr ' ' ,)" \
    --aptopt="$work/apt.conf" \
    --aptopt='APT::Sandbox::User "root"' \
    --dpkgopt='path-exclude=/usr/share/doc/*' \
    --dpkgopt='path-include=/usr/share/doc/*/copyright' \
    --dpkgopt='path-exclude=/usr/share/locale/*' \
    --customize-hook='"$TOOLS/unpack.sh" "$RECIPE/unpacked" "$1"' \
    --customize-hook='[ ! -d "$1/../code-server" ] || mv "$1/../code-server" "$1/opt"' \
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
