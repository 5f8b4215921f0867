#!/bin/bash
# Packs a finished build as $BUILD/hutch_$VERSION_ARCH.deb, for the release that it was built on.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

: "${BUILD:?}" "${VERSION:?}"
architecture=$(dpkg --print-architecture)
package=$BUILD/hutch_${VERSION}_$architecture.deb
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tree=$work/debian/hutch
docs=$tree/usr/share/doc/hutch

DESTDIR=$tree PREFIX=/usr SYSCONFDIR=/etc packaging/install.sh install
mapfile -t programs < <(grep -rlP '^\x7fELF' "$tree/usr/bin" "$tree/usr/libexec") # no scripts
strip --remove-section=.comment --remove-section=.note "${programs[@]}"

cat "$docs/LICENSE" packaging/debian/copyright >"$docs/copyright"
rm "$docs/LICENSE"
cat >"$docs/changelog" <<EOF
hutch ($VERSION) unstable; urgency=medium

  * Hutch $VERSION.

 -- $(sed -n 's/^Maintainer: //p' packaging/debian/control)  $(
    date --utc --rfc-email --date="@${SOURCE_DATE_EPOCH:-$EPOCHSECONDS}")
EOF
cp "$docs/changelog" packaging/debian/control "$work/debian"
[[ $VERSION != *-* ]] || mv "$docs/changelog" "$docs/changelog.Debian"
gzip -9 --no-name "$docs"/changelog* "$tree/usr/share/man/man1/hutch.1"
install -D -m 644 packaging/debian/lintian-overrides "$tree/usr/share/lintian/overrides/hutch"

install -D -m 755 -t "$tree/DEBIAN" packaging/debian/{pre,post}{inst,rm}
(
    cd "$tree"
    find etc -type f -printf '/%p\n' | sort >DEBIAN/conffiles
    find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums
    cd "$work"
    # These two are static, and need nothing.
    find "${programs[@]}" ! -name hutch-guest ! -name hutch-jailed -exec dpkg-shlibdeps --warnings=0 {} +
    # The worker loads libgit2 only when it needs it, so dpkg-shlibdeps does not see that.
    libgit2=$(dpkg-query --search "$(realpath "$(cc -print-file-name=libgit2.so)")" | cut -d: -f1)
    dpkg-gencontrol -P"$tree" -Vlibgit2="$libgit2"
)
dpkg-deb --root-owner-group --build "$tree" "$package" >/dev/null
echo "DEB  $package"
