#!/bin/bash
# A hook for mmdebstrap: adds the files of the packages that a list names to the new root.
#
#   unpack.sh LIST ROOT
set -euo pipefail

[[ -f $1 ]] || exit 0
cd "$2/tmp"
for package in $(sed 's/#.*//' "$1" | xargs); do
    APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get download "$package"
    dpkg-deb --fsys-tarfile "$package"_*.deb |
        tar --extract --directory "$2" --keep-directory-symlink \
            --exclude ./usr/share/nodejs --exclude './usr/share/doc/node-*'
    rm "$package"_*.deb
done
