#!/bin/bash
# Gives this machine the image builds of an archive, so that all nodes of a cluster have the same.
# It only adds builds and moves names, since sandboxes keep the build that they began on.
#
#   images.sh IMAGE_DIR URL SHA256
set -euo pipefail

readonly folder=${1:?give the image folder} url=${2:?give a URL} digest=${3:?give a SHA-256}
readonly stamp=$folder/.archive draft=$folder/.unpacking

[[ $(cat "$stamp" 2>/dev/null) != "$digest" ]] || exit 0

# Builds hold set-id files that belong to root, so nobody else may enter.
install -d -m 0700 "$folder" "$folder/builds"
exec {lock}<"$folder"
flock "$lock" # as `hutch image` does
rm -rf "$draft"
mkdir -m 0700 "$draft" "$draft/images"
trap 'rm -rf "$draft"' EXIT

curl --silent --show-error --fail --location --retry 5 --output "$draft/archive" "$url"
if ! sha256sum --check --status <<<"$digest  $draft/archive"; then
    echo "hutch: the archive of images does not have the SHA-256 $digest" >&2
    exit 1
fi
tar --extract --file "$draft/archive" --directory "$draft/images" \
    --numeric-owner --xattrs --xattrs-include='*'

# Each step reaches the disk before the next, so that no power cut leaves a name on half a build.
sync --file-system "$folder"
for build in "$draft"/images/builds/*; do
    [[ -e $folder/builds/${build##*/} ]] || mv "$build" "$folder/builds"
done
find "$draft/images" -maxdepth 1 -type l -exec mv --target-directory "$folder" {} +
sync --file-system "$folder"
echo "$digest" >"$stamp"
