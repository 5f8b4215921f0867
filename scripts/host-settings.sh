#!/bin/bash
# Prints how this host reaches Debian's archive, for a root that is made or entered on it.
#
#   host-settings.sh sources SUITE   lines of sources.list; none if the host has no Debian archive
#   host-settings.sh apt             lines of apt.conf, with its proxy and CA
set -euo pipefail

mirror() {
    # shellcheck disable=SC2016 # the fields are apt's, not the shell's
    apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Label: $1" | sed -n 1p
}

case ${1:-} in
sources)
    suite=${2:?give the suite}
    main=$(mirror Debian)
    security=$(mirror Debian-Security)
    [[ -z $main ]] || echo "deb $main $suite main"
    [[ -z $main || -z $security ]] || echo "deb $security $suite-security main"
    ;;
apt)
    apt-config dump | grep -E '^Acquire::https?::' || true
    ;;
*)
    echo "usage: $0 sources SUITE | apt" >&2
    exit 2
    ;;
esac
